import os
import signal
import time

import pytest

CALLS = [
    "fk.dtw(noise[:size], noise[-size:])",
    "fk.dtw_matrix(noise[:size].reshape(-1, 1000))",
    "fk.DTWIndex(noise[:size].reshape(-1, 1000)).query()",
    "fk.search_subsequences(noise[:size], noise[-size // 400 :])",
]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_calls_of_hours(start):
    process = start(f"""
        import signal, numpy as np, fastknn as fk
        signal.signal(signal.SIGINT, signal.default_int_handler)
        noise = np.random.default_rng(0).random(10**7)
        for call in {CALLS}:
            size = 10_000
            eval(call)
            size = 10**7
            try:
                print("started", flush=True)
                eval(call)
            except KeyboardInterrupt:
                pass
        print("stopped")
    """)
    for _ in CALLS:
        assert process.stdout.readline() == "started\n"
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == ("stopped\n", "")
