"""Loading and saving models, adapters and tokenizers. Nothing here runs a folder's code."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from slowwave.core.errors import DownloadError, InputError, listed, needs_extra
from slowwave.core.storage import Arrays
from slowwave.models.language.weights import plain_name

ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "tokenizer.model", "vocab.json")
WANTED = ["*.json", "*.jinja", "*.txt", "*.model", "model*.safetensors", ADAPTER_WEIGHTS]


@dataclass(frozen=True)
class Pretrained:
    """A model or an adapter: what the user called it, and the folder that has its files."""

    name: str
    folder: Path

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> "Pretrained":
        """A folder, or else a name on the hub, whose files are fetched."""
        folder = Path(name).expanduser()
        if folder.is_file():
            raise InputError(f"{name} is a file. Name the model's folder.")
        if not folder.is_dir():
            folder = _download(name, revision)
        found = cls(name, folder.resolve())
        if not found.is_adapter and not (folder / "config.json").is_file():
            inside = sorted(path.parent.name for path in folder.glob("*/*config.json"))
            hint = f" Did you mean its folder {inside[-1]}?" if inside else ""
            raise InputError(f"{name} has no config.json or {ADAPTER_CONFIG}.{hint}")
        if not any(folder.glob(ADAPTER_WEIGHTS if found.is_adapter else "*.safetensors")):
            raise InputError(
                f"{name} has no safetensors weights. A .bin file is a pickle, which can run code, "
                "and is not read: save the model again with save_pretrained."
            )
        return found

    @property
    def is_adapter(self) -> bool:
        return (self.folder / ADAPTER_CONFIG).is_file()

    @property
    def has_tokenizer(self) -> bool:
        return any((self.folder / name).is_file() for name in TOKENIZER_FILES)

    def stamp(self) -> list[Any]:
        """Changes whenever one of the files does."""
        files = {path.name: path.stat() for path in self.folder.iterdir() if path.is_file()}
        return [str(self.folder), *sorted([n, s.st_size, s.st_mtime_ns] for n, s in files.items())]

    def adapter_config(self) -> dict[str, Any]:
        with self._loading():
            config = dict(json.loads((self.folder / ADAPTER_CONFIG).read_text(encoding="utf-8")))
        if config.get("peft_type") != "LORA":
            raise InputError(
                f"{self.name} is an adapter of the kind {config.get('peft_type')}, and only LoRA "
                "is served. Merge it into its base, and pass the merged model."
            )
        if config.get("megatron_config"):  # PEFT would import the module that the file names
            raise InputError(f"{self.name} is an adapter for Megatron, which is not served.")
        return config

    def tokenizer(self) -> Any:
        with self._loading() as library:
            return library.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def model(self, device: str = "cpu") -> Any:
        """In the precision of its files. On the CPU, weights are read from them when first used."""
        with self._loading() as library:
            config = library.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
            if getattr(config, "quantization_config", None):
                raise InputError(f"{self.name} is quantised. Use its weights in full precision.")
            model, found = library.AutoModelForCausalLM.from_pretrained(
                self.folder,
                dtype="auto",
                device_map=device,
                use_safetensors=True,
                trust_remote_code=False,
                attn_implementation=None,  # a config may name a kernel to fetch and run
                output_loading_info=True,
            )
        if missing := sorted(found["missing_keys"]):
            raise InputError(f"{self.name} has no weights for {listed(missing[:3])}.")
        return model.eval()

    def adapted(self, base: Any) -> Any:
        """`base` with this adapter, whose weights are the only trainable ones."""
        with needs_extra("language"):
            from peft import PeftModel

        # PEFT can train single rows of the table, which it then saves without the others.
        chosen = self.adapter_config().get("trainable_token_indices") or []
        chosen = chain(*chosen.values()) if isinstance(chosen, dict) else chosen
        present = len(base.get_input_embeddings().weight)
        rows = self._table_rows(base) or max([present, *(token + 1 for token in chosen)])
        if rows != present:
            base.resize_token_embeddings(rows, mean_resizing=False)
        with self._loading(), warnings.catch_warnings():
            warnings.filterwarnings(
                "error", "(?s).*(missing adapter keys|unexpected adapter keys.*lora_)"
            )
            model = PeftModel.from_pretrained(base, str(self.folder), is_trainable=True)
        return model.eval()

    def has_table(self, model: Any) -> bool:
        """Whether the adapter brings the table of tokens, as one with added tokens does."""
        return self._table_rows(model) is not None

    def _table_rows(self, model: Any) -> int | None:
        table = model.get_input_embeddings()
        name = next(name for name, layer in model.named_modules() if layer is table)
        shapes = {plain_name(key): shape for key, shape in self._shapes().items()}
        shape = shapes.get(f"{plain_name(name)}.weight")
        return int(shape[0]) if shape else None

    def _shapes(self) -> dict[str, Any]:
        with self._loading(), safe_open(self.folder / ADAPTER_WEIGHTS, framework="pt") as file:
            return {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        try:
            with without_bars() as library:
                yield library
        except InputError:
            raise
        except (OSError, ValueError, LookupError, RuntimeError, SafetensorError, Warning) as error:
            cause = " ".join(str(error).split()[:60])
            if "trust_remote_code" in str(error):
                cause = "It needs code from its own folder, which slowwave does not run."
            raise InputError(f"Could not load {self.name}. {cause}") from error


def tokenizer_files(tokenizer: Any) -> dict[str, NDArray[np.uint8]]:
    with TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        files = (path for path in Path(folder).iterdir() if path.is_file())
        return {path.name: np.fromfile(path, np.uint8) for path in files}


def tokenizer_from(files: Arrays) -> Any:
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            content.tofile(Path(folder, Path(name).name))
        return Pretrained("the memory's tokenizer", Path(folder)).tokenizer()


@contextmanager
def without_bars() -> Iterator[Any]:
    """transformers, with its own progress bars off."""
    with needs_extra("language"):
        import transformers
    library: Any = transformers
    bars = library.logging.is_progress_bar_enabled()
    library.logging.disable_progress_bar()
    try:
        yield library
    finally:
        if bars:
            library.logging.enable_progress_bar()


def _download(name: str, revision: str | None) -> Path:
    with needs_extra("language"):
        from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=WANTED, ignore_patterns="*/*")
        )
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise DownloadError(
            f"{name} is neither a folder nor a model on the hub. {cause}"
        ) from error
