"""The arguments, the four commands, and the exit status."""

import json
import os
import sys
from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NamedTuple
lazy from importlib.metadata import version

from attrs import asdict

from dict_runtime._cli.mermaid import diagram
from dict_runtime._cli.tables import cluster_tables, worker_tables
from dict_runtime._containers import endpoint, spell
from dict_runtime.rpc import Cluster, ClusterError
from dict_runtime.rpc._names import label, plural, runs
from dict_runtime.rpc._problems import report
from ivalue import Error

_EPILOG = """\
examples:
  dict-runtime check cluster.toml
  dict-runtime show cluster.toml trainer0
  dict-runtime route cluster.toml trainer0 ps cuda:0
  dict-runtime graph cluster.toml > cluster.mmd

exit status:
  0  all is well
  1  the cluster has problems, or the route does not exist
  2  bad usage, or a file that is unreadable or malformed
"""


class _Answer(NamedTuple):
    output: object  # text, or the data for --json
    status: int
    complaint: str = ""  # for standard error


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if "--" not in words:  # argparse takes no optional WORKER after an option
        words.sort(key=lambda word: word == "--json")
    args = _parser().parse_args(words)
    try:
        answer: _Answer = args.run(Cluster.load(args.file), args)
    except Error as error:
        output = {"ok": False, "error": str(error)} if args.json else None
        answer = _Answer(output, 1 if isinstance(error, ClusterError) else 2, str(error))
    try:
        if answer.output is not None and sys.stdout:
            _print(answer.output)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the exit flushes again
        if not isinstance(error, BrokenPipeError):  # where the reader has all that it wants
            answer = _Answer(None, 2, f"cannot write the output: {error.strerror}")
    if answer.complaint:
        print(f"dict-runtime: {answer.complaint}", file=sys.stderr)
    return answer.status


def _check(cluster: Cluster, args: Namespace) -> _Answer:
    problems = cluster.problems()
    workers, links, unlinked = len(cluster.workers), cluster.link_count, cluster.unlinked()
    status = 1 if problems else 0
    if args.json:
        counts = {"ok": not problems, "workers": workers, "links": links}
        details = {"problems": [*map(asdict, problems)], "unlinked": unlinked}
        return _Answer(counts | details, status)
    size = f"{plural(workers, 'worker')} and {plural(links, 'link')}"
    text = f"{args.file}: {report(problems, most=100) if problems else f'no problems in {size}'}"
    if unlinked:
        text += f"\nnote: with GPUs but no link, so only CPU tensors can pass: {runs(unlinked)}"
    return _Answer(text, status)


def _show(cluster: Cluster, args: Namespace) -> _Answer:
    if args.worker is None:
        return _with_problems(cluster, cluster.to_dict() if args.json else cluster_tables(cluster))
    if not args.json:
        return _with_problems(cluster, worker_tables(cluster, args.worker))
    sends, replies = cluster.device_maps(args.worker), cluster.reverse_device_maps(args.worker)
    output = {
        "worker": args.worker,
        "rank": cluster.rank(args.worker),
        "gpus": cluster.workers[args.worker].gpus,
        "devices": cluster.workers[args.worker].devices,
        "device_maps": {peer: spell(entries) for peer, entries in sends.items()},
        "reverse_device_maps": {peer: spell(entries) for peer, entries in replies.items()},
    }
    return _with_problems(cluster, output)


def _route(cluster: Cluster, args: Namespace) -> _Answer:
    source = endpoint(args.device)
    route = cluster.route(args.sender, args.receiver, source, args.reply_from)
    start = route.lands if args.reply_from is None else endpoint(args.reply_from)
    sender, receiver = label(args.sender), label(args.receiver)
    text = (
        f"request  {sender} {source} -> {receiver} {route.lands}\n"
        f"reply    {receiver} {start} -> {sender} {route.reply}"
    )
    return _with_problems(cluster, {"source": source} | route._asdict() if args.json else text)


def _graph(cluster: Cluster, args: Namespace) -> _Answer:
    text = diagram(cluster)
    return _with_problems(cluster, {"mermaid": text} if args.json else text)


def _with_problems(cluster: Cluster, output: object) -> _Answer:
    if problems := cluster.problems():
        return _Answer(output, 1, f"the cluster has {report(problems)}")
    return _Answer(output, 0)


def _print(output: object) -> None:
    text = output if isinstance(output, str) else json.dumps(output, default=str)
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


class _Version(Action):
    """Unlike argparse's own action, it looks the version up only when asked, which is slow."""

    def __call__(self, parser: ArgumentParser, *unused: Any, **more: Any) -> None:
        print(f"dict-runtime {version('dict-runtime')}")
        parser.exit()


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="dict-runtime",
        description="Check the device maps of a PyTorch RPC cluster before any worker starts.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, run: object, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("file", metavar="FILE", help="a .toml or .json cluster file")
        sub.add_argument("--json", action="store_true", help="write JSON, for scripts")
        sub.set_defaults(run=run)
        return sub

    command("check", _check, "report every problem, each with a fix")
    show = command("show", _show, "list the workers and their maps")
    show.add_argument("worker", metavar="WORKER", nargs="?", help="show only this worker")
    route = command("route", _route, "tell where a tensor lands, and where the reply does")
    route.add_argument("sender", metavar="FROM", help="the worker that calls")
    route.add_argument("receiver", metavar="TO", help="the worker that is called")
    route.add_argument("device", metavar="DEVICE", help="where the tensor is, such as cuda:0")
    route.add_argument("--reply-from", metavar="DEVICE", help="where the reply is, if it has moved")
    command("graph", _graph, "draw the cluster as a Mermaid flowchart")
    return parser
