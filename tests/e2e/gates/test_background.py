"""`async` command gates."""

from support.box import wait_until
from support.processes import wait_for_exit

WAIT = "while [ ! -e go ] && [ -d ~/work ]; do sleep 0.2; done"


def background(name, command, **keys):
    return {"name": name, "command": command, "async": True, "when": {"runs": "make"}, **keys}


def reasons(gates, entries):
    return [found["reason"] for entry in gates.log(entries) for found in entry["findings"]]


def test_a_call_does_not_wait_and_a_later_one_of_its_session_gets_the_advice(gates):
    gates.add(background("late", f"{WAIT}; echo Tests fail. >&2; exit 2"))

    def advice(session):
        return gates.plugin("ls", session=session).get("context")

    assert gates.hook("make") == {} and advice("s1") is None
    (gates.box.work / "go").touch()
    assert reasons(gates, 1) == ["Tests fail."]
    assert [advice(session) for session in ("s2", "s1", "s1")] == [None, "[late] Tests fail.", None]


def test_they_are_bounded_in_time(gates):
    gates.add(background("slow", "echo $$ >pid; exec sleep 600", timeout=2))
    assert gates.hook("make") == {}
    assert "timed out" in reasons(gates, 1)[0]
    wait_for_exit(int((gates.box.work / "pid").read_text()))


def test_they_are_bounded_in_number_across_calls(gates):
    gates.add(*(background(f"g{n}", f"echo >>started; {WAIT}") for n in range(16)))
    started = gates.box.work / "started"
    gates.hook("make")
    wait_until(lambda: started.exists() and len(started.read_text()) == 16, "all have started")
    assert gates.hook("make") == {}
    skipped = reasons(gates, 1)
    (gates.box.work / "go").touch()
    assert len(skipped) == 16 and all("background gates are running" in why for why in skipped)
    assert len(started.read_text()) == 16
