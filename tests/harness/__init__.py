"""What the end-to-end tests share. The fixtures in conftest.py hand most of it out.

A typical test:

    def test_recursion(launch, attach):
        target = launch("recursion.c", compiler="clang", flags="-O0")
        session = attach(target.pid, "descend")
        truth = target.step()
        assert session.stop().function("descend")["completed"] == truth["calls"]
"""
