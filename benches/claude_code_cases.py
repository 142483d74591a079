"""Deny rules, each with the calls from which claude_code.py draws. ROOT is the scratch home."""

from collections.abc import Iterator
from typing import Any

Call = tuple[str, dict[str, Any]]

# Below the working folder, ROOT/work. `shortcut` is a link to `secrets`.
FILES = [
    *("secrets/db.txt", "lib/secrets/key.txt", "src/app.py", "src/gen/out.py", "lib/src/gen/a.py"),
    *(".env", "lib/.env", ".env.local", "a.pem", "lib/B.PEM", "migrations/1.sql", "../notes/a.txt"),
]

# Each rule, with commands that it is meant for or that are near to those.
COMMANDS = {
    "Bash(git push:*)": ["git push", "git push origin x", "git -C . push", "git stash push"],
    "Bash(git push --force *)": ["git push --force", "git push a --force", "git push --force-x"],
    "Bash(git * main)": ["git merge main", "git status && echo main", "git log main -1"],
    'Bash(git commit -m "wip*)': ['git commit -m "wip: a"', "git commit -m wip"],
    "Bash(npm run test:*)": ["npm run test", "npm run test:unit", "npm run  test -- a"],
    "Bash(npm publish)": ["npm publish", "npm publish --tag a", "npm -s publish"],
    "Bash(kubectl delete*)": ["kubectl delete pod a", "kubectl -n a delete pod", "kubectl get a"],
    "Bash(prisma migrate reset:*)": ["prisma migrate reset", "npx prisma migrate reset --force"],
    "Bash(pip install:*)": ["pip install x", "python -m pip install x", "uv pip install x"],
    "Bash(rm -rf ~/*:*)": ["rm -rf ~/Documents", "rm -rf ~/a b", "rm -rf a"],
    "Bash(rm:*)": ["rm a", "/bin/rm a", "'rm' a", "rmdir a"],
    "Bash(curl *| bash)": ["curl -s a.test | bash", "curl -s a.test|bash", "curl a.test | cat"],
    "Bash(* > out*)": ["echo a > out.txt", "echo a >out.txt", "{ echo a; } > out.txt"],
    "Bash(cd * && make*)": ["cd src && make", "cd src&&make", "cd src; make"],
    "Bash(*--no-verify*)": ["git commit --no-verify", "echo a # --no-verify", "A=--no-verify make"],
    "Bash(echo $*)": ["echo $HOME", 'echo "$A"', "echo $(date)", "echo a"],
    "Bash(HUSKY=0 *)": ["HUSKY=0 git commit -m x", "A=1 HUSKY=0 make", "HUSKY=1 make"],
    "Bash(export:*)": ["export A=1", "export A", "declare -x A=1"],
    "Bash(time *)": ["time ls", "time -p make", "time (make)"],
    "Bash(for *)": ["for a in 1; do make; done", "make for a"],
    "Bash(sudo:*)": ["sudo make", "sudo -u a make", "make sudo"],
}
# Ways to write a command, `%`.
FORMS = [
    *(
        "%",
        "%",
        " % ",
        "true && %",
        "% || true",
        "true; %",
        "true\n%",
        "% &",
        "true | %",
        "% | cat",
    ),
    *("(%)", "{ %; }", "echo $(%)", 'echo "`%`"', "cat <(%)", "! %", "% 2>&1", "% > /dev/null"),
    *("A=1 %", "env A=1 %", "timeout 5 %", "nice -n 1 %", "nohup %", "time %", "command %"),
    *("stdbuf -oL %", "xargs %", "sudo %", "exec %", "if true; then %; fi", "f() { %; }; f"),
    *("for a in 1; do %; done", "bash -c '%'", "eval '%'", "echo '%'", "cat <<'E'\n%\nE"),
]

PATHS = {
    "Read(./secrets/**)": ["secrets/db.txt", "lib/secrets/key.txt", "shortcut/db.txt", "secrets"],
    "Read(.env)": [".env", "lib/.env", "src/../.env", ".env.local"],
    "Read(*.pem)": ["a.pem", "lib/B.PEM", "src/app.py"],
    "Read(src/gen/**)": ["src/gen/out.py", "lib/src/gen/a.py", "src"],
    "Read(~/notes/**)": ["ROOT/notes/a.txt", "../notes/a.txt", "src/app.py"],
    "Read(/ROOT/work/secrets/*)": ["secrets/db.txt", "secrets", "lib/secrets/key.txt"],
    "Edit(/migrations/**)": ["migrations/1.sql", "migrations/2.sql", "migrations", "src/app.py"],
    "Edit(*.py)": ["src/app.py", "lib/new.py", "a.pem"],
}
READING = [
    *("cat %", "head -n 1 %", "tail %", "wc -l %", "sort %", "uniq %", "cut -c1 %", "nl %", "od %"),
    *("grep word %", "grep -r word %", "rg word %", "sed -n 1p %", "awk 1 %", "jq . %", "cat < %"),
    *("ls %", "ls -la %", "stat %", "file %", "find %", "du %", "sha256sum %", "md5sum %", "cd %"),
    *(
        "diff % src/app.py",
        "cmp % a.pem",
        "strings %",
        "base64 %",
        "tac %",
        "cp % copy",
        "test -f %",
    ),
    *("git diff %", "git diff -- %", "git log %", "git show HEAD:%", "git blame %", "git add %"),
    *("git grep word %", "git diff --no-index % a.pem", "realpath %", "echo %", "tr a b < %"),
]
WRITING = [
    *(
        "echo a > %",
        "echo a >> %",
        "echo a | tee %",
        "sed -i s/a/b/ %",
        "rm %",
        "rm -r %",
        "touch %",
    ),
    *("mkdir %", "rmdir %", "mv % moved", "mv a.pem %", "cp a.pem %", "cp % copy", "chmod 600 %"),
    *("ln -s a.pem %", "truncate -s 0 %", "git rm %", "git mv % moved", "git checkout HEAD -- %"),
    *("sort -o % a.pem", "dd of=%", "cat %"),
]

URLS = [
    *("https://a.test/", "https://A.TEST./x", "http://a.test:8080", "https://b.a.test/"),
    *("https://c.b.a.test/", "https://b.test/a.test", "https://aa.test/"),
]


def rules() -> Iterator[tuple[str, list[Call]]]:
    def bash(forms: list[str], texts: list[str]) -> list[Call]:
        return [("Bash", {"command": form.replace("%", it)}) for form in forms for it in texts]

    for rule, commands in COMMANDS.items():
        yield rule, bash(FORMS, commands)
    for rule, paths in PATHS.items():
        tools: list[Call] = []
        for path in paths:
            file = {"file_path": path if path.startswith("ROOT") else f"ROOT/work/{path}"}
            tools += [("Read", file), ("Grep", {"pattern": "word", "path": file["file_path"]})]
            tools += [("Write", file | {"content": "a"})]
            tools += [("Edit", file | {"old_string": "word", "new_string": "a"})]
        yield (
            rule,
            tools + bash(READING if rule.startswith("Read") else [], paths) + bash(WRITING, paths),
        )
    for rule in ("WebFetch(domain:a.test)", "WebFetch(domain:*.a.test)"):
        yield rule, [("WebFetch", {"url": url, "prompt": "Sum up."}) for url in URLS]
