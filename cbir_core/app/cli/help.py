"""What `--help` shows beside each command's own words: its job, an example, and which options are for experts."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

JOBS = {
    "Find": ("search", "match", "compare", "list", "clusters", "feedback"),
    "Work in the web page": ("serve", "share"),
    "Keep the archive": ("add", "sync", "watch", "relink", "remove", "duplicates", "tidy"),
    "Describe images": ("fields", "history", "undo", "redo"),
    "Look after the catalog": ("info", "backup", "restore", "verify", "compact", "scheme", "reindex"),
    "Research": ("eval", "plugins", "export"),
}
EXAMPLES = {
    "search": "snapshot.jpg --where 'price<40' --show code",
    "match": "delivery --html report.html",
    "compare": "ours.jpg theirs.jpg",
    "list": "--where board=Smith --show code --html sheet.html",
    "clusters": "--html groups.html",
    "feedback list": "",
    "feedback clear": "snapshot.jpg",
    "serve": "fabrics",
    "share": "--show code,supplier",
    "add": "fabrics --exclude drafts",
    "sync": "--dry-run",
    "watch": "",
    "relink": "/Volumes/old/fabrics /Volumes/new/fabrics",
    "remove": "fabrics/drafts",
    "duplicates": "--match colorway --html designs.html",
    "tidy": "--keep fabrics/masters --dry-run",
    "fields set": "tartan.jpg code=A17 board+=Smith",
    "fields list": "",
    "fields import": "stock.xlsx --dry-run",
    "fields export": "--xmp",
    "fields suggest": "motif floral stripes check",
    "fields refuse": "tartan.jpg motif=floral",
    "history": "12",
    "undo": "",
    "redo": "",
    "info": "",
    "backup": "copy.h5",
    "restore": "copy.h5",
    "verify": "--files",
    "compact": "",
    "scheme list": "",
    "scheme add": "best",
    "scheme drop": "quick",
    "scheme refresh": "",
    "reindex": "--linkage centroid --threshold 15",
    "eval": "photos --scheme default --scheme mansoori",
    "plugins list": "",
    "plugins check": "mine --plugin mine.py",
    "plugins new": "edge-density",
    "export": "vectors.npz",
}
_FOR_EXPERTS = {
    *("strategy", "weights", "stage", "within", "threshold", "linkage", "clusters", "size", "seed", "beta", "vectors"),
    *("jobs", "scheduler", "timeout", "every", "settle", "null", "wait", "cache", "plugin"),
}
_EXPERTS = "For experts"


def _unlabel_flags(parameters: list[Any]) -> None:
    for each in parameters:
        if getattr(each, "is_flag", False):
            each.metavar = " "


class Command(TyperCommand):
    """Its help is arranged only when it is asked for, which keeps that out of every start."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _unlabel_flags(self.get_params(ctx))
        experts: list[Any] = [each for each in self.params if each.name in _FOR_EXPERTS]
        for each in experts:
            each.rich_help_panel = _EXPERTS
        self.params.sort(key=experts.__contains__)  # panels come in the order of their first options
        name = self.name if ctx.parent.parent is None else f"{ctx.parent.info_name} {self.name}"
        self.epilog = f"Example: cbir {name} {EXAMPLES[str(name)]}"
        super().format_help(ctx, formatter)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _unlabel_flags(self.get_params(ctx))
        if ctx.parent is None:
            commands: dict[str, Any] = dict(self.commands)
            for job, name in ((job, name) for job, names in JOBS.items() for name in names if name in commands):
                commands[name].rich_help_panel = job
                self.commands[name] = self.commands.pop(name)
        super().format_help(ctx, formatter)
