# SPDX-License-Identifier: MIT
"""make install and make uninstall.

An install records the files and folders that it creates.  With that record, an uninstall keeps
the folders that existed before, and an upgrade removes the files that only the old version had.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
RECORD = "share/bpe/installed.json"
NEXT_STEPS = """Installed.  To offload from this machine, also run:
  sudo systemd-sysusers && sudo udevadm control --reload
  sudo dkms install {source} && sudo modprobe bpe"""


def run(*argv: str) -> None:
    """Run a command, and show its standard output only if it fails."""
    # The calling make's variables are passed on, but not its job server, whose pipe is closed.
    flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)", "", os.environ.get("MAKEFLAGS", ""))
    env = {**os.environ, "MAKEFLAGS": flags}
    done = subprocess.run(argv, cwd=CHECKOUT, env=env, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{argv[0]} failed")


def stage(folder: Path, rules: list[str]) -> dict[Path, Path]:
    """Run the Makefile's install rules into a folder, and return its files by relative name."""
    os.umask(0o022)
    run("make", "-s", f"DESTDIR={folder}", *rules)
    files = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or path.is_file())
    return {path.relative_to(folder): path for path in files}


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Installation:
    """The files and folders that are installed, by their names relative to the root.

    `settings` maps each configuration file to the digest of the version that was shipped.
    """

    def __init__(self, root: Path, prefix: str) -> None:
        self.root = root
        self.record = Path(prefix.lstrip("/"), RECORD)
        path = root / self.record
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.files: set[str] = set(saved.get("files", []))
        self.folders: set[str] = set(saved.get("folders", []))
        self.settings: dict[str, str] = saved.get("settings", {})

    def _make_parents(self, name: Path) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for folder in reversed(name.parents):
            if not (self.root / folder).is_dir():
                (self.root / folder).mkdir()
                self.folders.add(str(folder))

    def _is_edited(self, name: str) -> bool:
        path = self.root / name
        return path.exists() and digest(path) != self.settings.get(name)

    def save(self) -> None:
        self._make_parents(self.record)
        saved = {
            "files": sorted(self.files),
            "folders": sorted(self.folders),
            "settings": self.settings,
        }
        (self.root / self.record).write_text(json.dumps(saved, indent=1) + "\n")

    def add(self, source: Path, name: Path, is_setting: bool) -> None:
        if is_setting:
            if self._is_edited(str(name)):
                return
            self.settings[str(name)] = digest(source)
        self._make_parents(name)
        # Unlink first, so that a running program keeps its old file.
        (self.root / name).unlink(missing_ok=True)
        self.files.add(str(name))
        shutil.copy(source, self.root / name, follow_symlinks=False)

    def remove(self, names: set[str]) -> None:
        for name in sorted(names):
            if name in self.settings and self._is_edited(name):
                print(f"keeping {self.root / name}, which was edited", file=sys.stderr)
            else:
                (self.root / name).unlink(missing_ok=True)
            self.files.remove(name)

    def prune(self) -> None:
        for name in sorted(self.folders, reverse=True):
            with suppress(OSError):
                (self.root / name).rmdir()
                self.folders.remove(name)


def install(installed: Installation, rules: list[str], sysconfdir: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        staged = stage(Path(folder), rules)
        installed.save()
        try:
            for name, source in staged.items():
                installed.add(source, name, name.is_relative_to(sysconfdir.lstrip("/")))
            installed.remove(installed.files - set(map(str, staged)))
            installed.prune()
        finally:
            installed.save()


def uninstall(installed: Installation) -> None:
    record = installed.root / installed.record
    if not record.exists():
        print(f"nothing to uninstall: there is no {record}", file=sys.stderr)
        return
    installed.remove(installed.files)
    record.unlink()
    installed.prune()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--destdir", required=True)
    parser.add_argument("--prefix", required=True)
    parser.add_argument("--sysconfdir")
    parser.add_argument("action", choices=["install", "uninstall"])
    parser.add_argument("rules", nargs="*")
    args = parser.parse_args()
    if not args.prefix.startswith("/") or len(args.prefix.split()) > 1:
        sys.exit(f"PREFIX must be an absolute path without spaces, not '{args.prefix}'")

    installed = Installation(Path(args.destdir or "/"), args.prefix)
    if args.action == "install":
        install(installed, args.rules, args.sysconfdir)
    else:
        uninstall(installed)
    if args.destdir:
        return
    if not os.geteuid():
        run("/sbin/ldconfig")
    for name in installed.files:
        if name.endswith("/dkms.conf"):
            print(NEXT_STEPS.format(source=Path("/", name).parent))


if __name__ == "__main__":
    try:
        main()
    except PermissionError as error:
        sys.exit(f"{error.filename}: permission denied; use sudo, or another PREFIX")
    except OSError as error:
        sys.exit(str(error))
