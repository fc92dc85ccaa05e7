"""Exports a run of `esgscore train`."""

from pathlib import Path

from esgscore_export.run import load_run
from esgscore_export.tracing import shrink, strip_backbone, trace
from esgscore_export.writer import Exported
from esgscore_server.backbone import TOKENIZER, WEIGHTS
from esgscore_server.bundle import checksum
from esgscore_server.manifest import Backbone


def export_run(folder: Path, scratch: Path) -> Exported:
    network, description = load_run(folder)
    name, revision = network.architecture.backbone, network.architecture.revision
    files = {file: path for file in (WEIGHTS, TOKENIZER) if (path := network.published_file(file))}
    graph = trace(network)
    if len(files) < 2:  # a server could not put this backbone back, so the bundle holds it
        return Exported([description], graph, network.tokenizer_file(scratch), None, network)
    if not Path(name).is_dir():
        revision = files[WEIGHTS].parent.name  # the commit, even where the recipe names a branch or nothing
    strip_backbone(graph, files[WEIGHTS])
    shrink(graph)
    backbone = Backbone(name=name, revision=revision, files={file: checksum(path) for file, path in files.items()})
    return Exported([description], graph, files[TOKENIZER], backbone, network)
