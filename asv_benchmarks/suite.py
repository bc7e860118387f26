"""What asv tracks from commit to commit."""

import fastknn as fk

from . import budgets, registry

# Under --launch-method=forkserver, this saves every measurement seconds of starting Numba and scikit-learn.
fk.KNeighborsClassifier(1).fit([[0.5]], [0]).predict([[0.5]])


class Cases:
    params = [[name for name, case in registry.cases().items() if not case.environment]]
    param_names = ["case"]
    timeout = 300

    def setup(self, name):
        self.case = registry.cases()[name]
        self.inputs = self.case.data()
        self.case.run(*self.inputs)  # compiling stays out of the timings

    def time_run(self, name):
        self.case.run(*self.inputs)

    def peakmem_run(self, name):
        self.case.run(*self.inputs)


def _tracked(measure):
    def track():
        return measure()

    track.__name__, track.unit, track.timeout = (
        f"track_{measure.__name__}",
        measure.__name__.split("_")[-1],
        300,
    )
    return track


globals().update({track.__name__: track for track in map(_tracked, budgets.LIMITS)})
