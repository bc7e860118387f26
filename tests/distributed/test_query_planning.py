"""Dask's arrays are of another class under `array.query-planning`, which is fixed when Dask is imported."""

from pathlib import Path


def test_every_answer_and_graph_is_right_under_query_planning(run):
    files = [str(Path(__file__).with_name(name)) for name in ("test_answers.py", "test_graph.py")]
    code = f"""
        import dask.array as da, pytest
        assert da.array_expr_enabled()
        options = ["-p", "no:cacheprovider", "-k", "not graph_grows and not without_dask"]
        print(pytest.main([*{files}, *options]) == pytest.ExitCode.OK)
    """
    printed = run(code, DASK_ARRAY__QUERY_PLANNING=True, FASTKNN_EXAMPLES=10)
    assert printed.endswith("True"), printed
