import pytest

from tests.indexes.support import KINDS


@pytest.fixture(params=KINDS.values(), ids=list(KINDS))
def build(request):
    """Builds each kind of index in turn. The test is skipped if that kind refuses the metric."""

    def build(data, metric="euclidean", **options):
        if not request.param.accepts({"metric": metric, **options}):
            pytest.skip("this index does not take the metric")
        return request.param.build(data, metric=metric, **options)

    with request.param.setting():
        yield build
