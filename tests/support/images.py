"""Images that differ from the lab's own."""
import hashlib
import io
import json
import tarfile

from support.containerd import import_image, node_folder


def _archive(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def import_variant(name, more_layers=0, **settings):
    """The lab's image under that name, with more layers or other settings, such as Entrypoint.

    It returns what the runtime's importer has printed.
    """
    source = node_folder() / "image"
    layers = {"layer.tar": (source / "layer.tar").read_bytes()}
    layers |= {f"{i}.tar": _archive({f"file-{i}": b""}) for i in range(more_layers)}
    config = json.loads((source / "config.json").read_text())
    config["config"] |= settings
    config["rootfs"]["diff_ids"] = [f"sha256:{hashlib.sha256(layer).hexdigest()}"
                                    for layer in layers.values()]
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": list(layers)}]
    archive = node_folder() / "variant.tar"
    archive.write_bytes(_archive(layers | {"config.json": json.dumps(config).encode(),
                                           "manifest.json": json.dumps(manifest).encode()}))
    return import_image(archive)
