"""What the manual's pages hold: commands, the files and output that they show, and commands named in prose.

| A block of | Is |
|---|---|
| any kind, after a line that ends in `NAME.EXT`: | that file, written before the commands below it |
| sh, bash, shell | commands. Each must exit 0, or as its comment `# exits 1` says |
| console | the same, with `$ ` before each command and its output below |
| yml | the same, in the `run` of each step of a CI job |
| python | a program |
| text or json, straight after one of those | lines that it prints, in order. `…` stands for anything |
"""

import re
import shlex
import subprocess
import textwrap
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)(```+|~~~+)(\S*)[^\n]*\n(.*?)^ *\2 *$", re.MULTILINE | re.DOTALL)
ONLY_SHOWN = {"yaml", "json", "jsonl", "csv", "tsv", "text", "ini", "toml", "env", "dotenv", "nginx", "caddy"}


@dataclass
class File:
    name: str
    text: str


@dataclass
class Command:
    text: str
    exit_code: int = 0


@dataclass
class Commands:
    each: list[Command]
    shown: list[str] = field(default_factory=list)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(text):
    """Each block's language and body, and the prose since the last one."""
    end = 0
    for found in FENCE.finditer(text):
        yield found[3], textwrap.dedent(found[4]), text[end : found.start()].strip()
        end = found.end()


def prose(text):
    return FENCE.sub("", text)


@cache
def steps(text):
    found, after_commands = [], False
    for language, body, before in blocks(text):
        commands = None
        if named := re.search(r"`([\w./-]*\.\w+)`:$", before):
            found.append(File(named[1], body))
        elif after_commands and not before and language in ("text", "json"):
            found[-1].shown = body.splitlines()
        elif language not in ONLY_SHOWN:
            found.append(commands := _commands(language, body))
        after_commands = commands is not None
    return found


def commands_in(text):
    return [command for step in steps(text) if isinstance(step, Commands) for command in step.each]


def spans(text):
    """What the prose has in backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def _commands(language, body):
    match language:
        case "sh" | "bash" | "shell":
            return Commands(_split(body))
        case "console":
            lines = body.splitlines()
            typed = "\n".join(line[2:] for line in lines if line.startswith(("$ ", "> ")))
            return Commands(_split(typed), [line for line in lines if not line.startswith(("$ ", "> "))])
        case "yml":
            return Commands([command for script in _runs(yaml.safe_load(body)) for command in _split(script)])
        case "python":
            return Commands([Command(f"python - <<'END_OF_PROGRAM'\n{body}END_OF_PROGRAM")])
    raise AssertionError(f"A block's language is '{language}', so it may hold commands that nothing runs:\n{body}")


def _runs(node):
    if isinstance(node, dict):
        if isinstance(node.get("run"), str):
            yield node["run"]
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from _runs(each)


def _split(script):
    """The shell itself says where a command ends."""
    commands, text = [], ""
    for line in script.splitlines():
        if not text and line.strip()[:1] in ("", "#"):
            continue
        text += line + "\n"
        if line.endswith("\\") or subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True).stderr:
            continue
        code = re.search(r"#.*\bexits (\d+)", line)
        commands.append(Command(text.strip(), int(code[1]) if code else 0))
        text = ""
    assert not text, f"The shell cannot read this:\n{text}"
    return commands


def words(command):
    return shlex.split(command.replace("\\\n", " "), comments=True)


def not_printed(shown, output):
    """The first shown line that is not in the output after those above it. Spacing does not count."""
    printed = iter(" ".join(line.split()) for line in output.splitlines())
    for line in filter(str.strip, shown):
        pattern = ".*".join(re.escape(part.strip()) for part in " ".join(line.split()).split("…"))
        if line.strip() != "…" and not any(re.fullmatch(pattern, each) for each in printed):
            return line
    return None
