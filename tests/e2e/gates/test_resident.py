"""The gate runner that the plugin keeps from one event to the next."""

import json
import textwrap
from subprocess import PIPE

import pytest
from support.drive_hermes import calling
from support.processes import is_alive, wait_for_exit

# Blocks with the runner's process id and the value of $COLOUR.
WHO = {"name": "who", "command": 'echo "$PPID $COLOUR" >&2; exit 2', "on_error": "deny"}
ASKING = """
import json, os, signal, sys, time
import hermes_constants  # as Hermes has, before any thread asks a plugin
from hermes_sidecar.plugin.gates import binary, resident

def ask(command="ls"):
    payload = {"tool_name": "terminal", "tool_input": {"command": command}}
    return binary.ask("pre_tool_call", payload).get("message", "allowed")

def runner(command="ls"):
    return int(ask(command).split()[1])
"""


@pytest.fixture
def asking(live):
    """Runs code beside the plugin, and returns the JSON that it prints."""
    live.add(WHO)
    # A runner that has to start the daemon, to log a block, is not kept.
    live.box.sidecar("serve", "--ensure")

    def run(code, *args):
        done = live.box.python(ASKING + textwrap.dedent(code), *args)
        assert not done.stderr
        return json.loads(done.stdout)

    return run


def test_one_runner_serves_a_whole_chat_and_ends_with_it(live):
    live.add(WHO)
    chat = live.box.chat([*(calling("terminal", command=f"ls {n}") for n in "abc"), {"text": "."}])
    runners = [int(result.split("[who] ")[1].split('"')[0]) for result in chat.tool_results]
    assert len(runners) == 3 and len(set(runners)) == 1
    wait_for_exit(runners[0])


def test_a_changed_manifest_counts_at_once(live, asking):
    code = """
        first = runner()
        os.rename(sys.argv[1], "aside")
        without = ask()
        os.rename("aside", sys.argv[1])
        print(json.dumps([without, runner() == first]))
    """
    assert asking(code, live.folder / "mine.json") == ["allowed", True]


def test_gates_see_the_present_environment(asking):
    code = """
        first = runner()
        os.environ["COLOUR"] = "green"
        print(json.dumps([first, ask().split()[1:]]))
    """
    first, (second, colour) = asking(code)
    assert colour == "green" and int(second) != first


@pytest.mark.parametrize("install", ["shutil.copy", "os.link"])
def test_a_reinstalled_binary_takes_over(asking, install):
    code = f"""
        import shutil
        shutil.copy(resident.binary(), "cached")
        resident.binary, runners = lambda: os.path.abspath("installed"), []
        for _ in range(2):
            if runners:
                os.unlink("installed")
            {install}("cached", "installed")
            runners += [runner(), runner()]
        print(json.dumps(runners))
    """
    first, same, upgraded, still = asking(code)
    assert first == same != upgraded == still


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_runner_that_dies_while_idle_costs_no_call(asking, name):
    code = """
        # A default SIGPIPE would end this process, if it wrote to the dead one.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        first = runner()
        os.kill(first, getattr(signal, sys.argv[1]))
        os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
        print(json.dumps([first, runner()]))
    """
    first, second = asking(code, name)
    assert first != second


def test_gates_that_have_begun_are_not_run_again(live, asking):
    fatal = "test -e armed || exit 0; echo ran >> runs; kill -9 $PPID"
    live.add({"name": "fatal", "command": fatal, "on_error": "deny"})
    code = """
        first = ask()
        open("armed", "w").close()
        import logging; logging.disable()
        print(json.dumps([first, ask()]))
    """
    first, second = asking(code)
    assert first == "allowed" and "fails closed" in second
    assert (live.box.work / "runs").read_text() == "ran\n"


def test_parallel_calls_get_their_own_answers(live, asking):
    echo = "print(p['tool_input']['command'][:8], file=sys.stderr); sys.exit(2)"
    live.add(live.script("echo", echo))
    code = """
        from concurrent.futures import ThreadPoolExecutor
        # Some are more than a pipe holds, and some more than a runner is kept after.
        commands = [f"call {n:03}" + "x" * (0, 100_000, 1_100_000)[n % 3] for n in range(18)]
        print(json.dumps(list(ThreadPoolExecutor(6).map(ask, commands))))
    """
    assert asking(code) == [f"[echo] call {number:03}" for number in range(18)]


@pytest.mark.parametrize("is_at_work", [False, True])
def test_it_ends_with_a_killed_hermes_although_a_forked_child_lives(live, asking, is_at_work):
    waits = "grep -q slow || exit 0; touch begun; until [ -e forked ]; do sleep 0.05; done"
    live.add({"name": "waits", "command": waits, "timeout": 20}, pack="other")
    code = f"""
        import threading
        mine = runner()
        if {is_at_work}:
            threading.Thread(target=ask, args=["slow"]).start()
            while not os.path.exists("begun"):
                time.sleep(0.01)
        if os.fork() == 0:
            open("forked", "w").close()
            print(mine, runner(), flush=True)
            sys.stdin.read()
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    hermes = live.box.spawn(
        live.box.interpreter, "-c", ASKING + textwrap.dedent(code), stdin=PIPE, stdout=PIPE
    )
    parents, childs = map(int, hermes.stdout.readline().split())
    wait_for_exit(parents)
    assert is_alive(childs)
    hermes.stdin.close()
    wait_for_exit(childs)


def test_it_ends_once_the_sidecar_is_off(live, asking):
    code = """
        first = runner()
        os.environ["HERMES_SIDECAR"] = "off"
        print(json.dumps([ask(), os.path.exists(f"/proc/{first}")]))
    """
    assert asking(code) == ["allowed", False]


def test_each_home_keeps_its_own(asking):
    code = """
        import shutil
        homes = [os.environ["HERMES_HOME"], os.path.abspath("other")]
        shutil.copytree(homes[0] + "/sidecar/gates", homes[1] + "/sidecar/gates")
        open(homes[1] + "/sidecar/enabled", "w").close()
        import subprocess
        def command(*args):
            env = os.environ | {"HERMES_HOME": homes[1]}
            subprocess.run([resident.binary(), *args], env=env, check=True, capture_output=True)
        command("serve", "--ensure")
        runners = []
        try:
            for home in homes * 2:
                binary.host.home = lambda: home
                runners.append(runner())
        finally:
            command("stop")
        print(json.dumps(runners))
    """
    runners = asking(code)
    assert runners[:2] == runners[2:] and runners[0] != runners[1]


@pytest.mark.parametrize("what", ["daemon", "async gate"])
def test_what_outlives_an_event_is_no_descendant_of_hermes(live, asking, what):
    """A gateway that is replaced kills its descendants."""
    if what == "daemon":
        live.box.sidecar("stop")
    else:
        live.add({"name": "late", "command": "sleep 2", "async": True})
    code = """
        import psutil
        ask()
        print(json.dumps([each.cmdline() for each in psutil.Process().children(recursive=True)]))
    """
    assert asking(code) == [] and live.box.status()["running"]
