"""Making an edit whose paths have been admitted: review, write, bookkeeping, syntax check."""

from ...hermes import file_rules, file_tracking
from ...hermes.file_watch import Caller
from ..host import Json
from ..log import failing_open
from . import guards, journal
from .call import Call
from .local import Refusal

MAX_LINT_LINES = 40


def edit(call: Call, action: str, request: Json, paths: dict[str, str]) -> Json:
    """Run ``hermes-sidecar edit ACTION``. ``paths`` maps each name given to its real path."""
    approved = None
    if review := file_rules.reviewer():
        approved = call.files.run(action, request, ["--preview"])
        if not approved["success"]:
            return approved
        for file in approved["files"]:
            if not review(call.tool, call.arguments, *_texts(file)):
                raise Refusal("Edit approval denied by ACP client; no file was modified.")
    with file_tracking.locked(paths.values()):
        warnings = _warnings(call, paths)
        result = preview = call.files.run(action, request, ["--preview"])
        if approved and preview.get("files") != approved["files"]:
            raise Refusal("a file changed while the edit awaited approval; none was modified.")
        if preview["success"]:
            result = _write(call, action, request, paths, preview["files"])
    # The first command to run is the one that rolls back an interrupted batch.
    if recovered := (approved or preview).get("recovered"):
        result["recovered"] = recovered
    if warnings:
        result["_warning"] = " | ".join(warnings)
    return result


def _write(
    call: Call, action: str, request: Json, paths: dict[str, str], files: list[Json]
) -> Json:
    for file in files:
        guards.admit_content(file)
    written = [file["path"] for file in files]
    on_this_machine = written if call.backend.is_local else []
    with failing_open("cannot take a checkpoint"):
        file_tracking.checkpoint(on_this_machine, f"before {call.tool}")
    with failing_open("cannot ask the language server"):
        for path in written:
            call.backend.expect_edit(path)

    # The binary journals what it writes itself, and this what goes to a remote backend.
    with journal.recording(Caller(call.tool, call.task, call.session)):
        result = call.files.run(action, request, [f"--session={call.session}"] * bool(call.session))
    if not result["success"]:
        return result

    result["files_modified"] = written
    with failing_open("cannot record a write"):
        file_tracking.note_in_turn(written, paths)
        file_tracking.note_writes(written, call.task, call.session)
    with failing_open("cannot record a write for /rollback"):
        file_tracking.note_for_rollback(on_this_machine)
    problems = {file["path"]: _problems(call, file) for file in files}
    for report in result.get("files", [result]):
        report.update(problems.get(report["path"], {}))
    return result


def _warnings(call: Call, paths: dict[str, str]) -> list[str]:
    found = []
    with failing_open("cannot tell whether a file changed since it was read"):
        found = [file_tracking.warning(given, path, call.task) for given, path in paths.items()]
    return list(dict.fromkeys(filter(None, found)))


def _problems(call: Call, file: Json) -> Json:
    """What Hermes's checkers say of an edited file, under the keys that ``patch`` uses.

    Unlike there, ``lint`` has no ``"status": "error"``: for a plugin's tool, Hermes takes that
    word for a failed call.
    """
    found: Json = {"lint": {"message": "The syntax check could not run; see Hermes's log."}}
    with failing_open("cannot check an edited file's syntax"):
        if lint := call.backend.lint(*_texts(file)):
            shown = lint["output"].splitlines()[:MAX_LINT_LINES]
            return {"lint": lint | {"output": "\n".join(shown)}}
        found = {}
        if diagnostics := call.backend.new_diagnostics(*_texts(file)):
            found = {"lsp_diagnostics": diagnostics}
    return found


def _texts(file: Json) -> tuple[str, str, str]:
    return file["path"], file["old_text"], file["new_text"]
