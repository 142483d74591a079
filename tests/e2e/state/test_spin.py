"""The shim stays awake for a reply only while that does not cost it its core."""

CODE = """
    import time
    from hermes_sidecar.spin import Spinner
    spinner, now, polls = Spinner(), 0.0, 0
    time.monotonic = lambda: now

    def waits_before_a_spin(seconds_per_poll):
        def poll(timeout):
            global now, polls
            now, polls = now + seconds_per_poll, polls + 1

        before, waits = polls, -1
        while polls == before:
            spinner.wait(poll)
            waits += 1
        return waits

    assert [waits_before_a_spin(0.004) for _ in range(7)] == [0, 4, 16, 64, 256, 1024, 1024]
    assert [waits_before_a_spin(0.00001) for _ in range(100)] == [1024] + [0] * 99
    assert [waits_before_a_spin(0.004) for _ in range(2)] == [0, 4]
"""


def test_it_backs_off_while_the_cores_are_busy_and_recovers_afterwards(box):
    box.python(CODE)
