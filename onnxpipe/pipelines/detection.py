"""Works out a preset for a folder or a hub repo, from its files."""

from dataclasses import replace
from typing import Any

from onnxpipe.configs.presets import (
    TASK_OF,
    Embedding,
    Family,
    Precision,
    Preset,
    Role,
    Task,
    builtin_presets,
)
from onnxpipe.errors import ModelError
from onnxpipe.formats.files import read_json
from onnxpipe.pipelines.translation.recognition import m2m_family, translation_settings
from onnxpipe.runtime.store import Store

_FAMILIES: dict[str, Family] = {
    "bert": "sentence",
    "distilbert": "sentence",
    "roberta": "sentence",
    "xlm-roberta": "sentence",
    "clip": "clip",
    "clip_text_model": "clip",
    "m2m_100": "small100",
    "marian": "opus-mt",
    "t5": "t5",
    "lfm2": "chat",
    "llama": "chat",
}
# The families that share another's `model_type`.
_RELATIVES: dict[Family, Family] = {
    "classifier": "sentence",
    "encoder-tagger": "sentence",
    "m2m100": "small100",
    "nllb": "small100",
}
# The file suffixes of transformers.js and Optimum.
_SUFFIXES: dict[Precision, tuple[str, ...]] = {
    "fp32": ("",),
    "int8": ("_q8", "_quantized", "_int8"),
    "int4": ("_q4",),
    "fp16": ("_fp16",),
}
_MERGED: dict[Role, str] = {"encoder": "encoder_model", "decoder": "decoder_model_merged"}
_SPLIT: dict[Role, str] = {
    "encoder": "encoder_model",
    "decoder": "decoder_model",
    "decoder_with_past": "decoder_with_past_model",
}


def _published_graphs(store: Store, family: Family) -> dict[Precision, dict[Role, str]]:
    layouts: list[dict[Role, str]] = [{"model": "model"}]
    if TASK_OF[family] == "translate":
        layouts = [_MERGED, _SPLIT]
    elif family == "clip":
        layouts.insert(0, {"model": "text_model"})
    for layout in layouts:
        graphs: dict[Precision, dict[Role, str]] = {}
        for precision, suffixes in _SUFFIXES.items():
            for pattern in (
                f"{at}{{}}{suffix}.onnx" for suffix in suffixes for at in ("onnx/", "")
            ):
                files = {role: pattern.format(stem) for role, stem in layout.items()}
                if all(map(store.has, files.values())):
                    graphs.setdefault(precision, files)
        if graphs:
            return graphs
    if store.has_weights(pickled=True):
        return {}
    raise ModelError(
        f"{store} has neither model.safetensors, pytorch_model.bin nor an ONNX export under a "
        "known name. Convert its weights to safetensors, or name its graphs in a preset file."
    )


def _sentence_settings(store: Store, config: dict[str, Any]) -> Embedding:
    """Pooling and length as sentence-transformers saves them."""
    modules = read_json(store.fetch("modules.json"), list) if store.has("modules.json") else []
    kinds = {str(module.get("type")).rpartition(".")[2] for module in modules}
    pooling = store.json("1_Pooling/config.json", optional=True)
    modes = {key.split("_")[2] for key, on in pooling.items() if "mode_" in key and on is True}
    modes = modes or {str(pooling.get("pooling_mode", "mean"))}
    if kinds - {"Transformer", "Pooling", "Normalize"} or modes not in ({"mean"}, {"cls"}):
        raise ModelError(
            f"{store} needs more than mean or CLS pooling over an encoder. Use another model."
        )
    reserved = 2 if "roberta" in config["model_type"] else 0
    limit = config.get("max_position_embeddings", 512) - reserved
    asked = store.json("sentence_bert_config.json", optional=True).get("max_seq_length") or limit
    return Embedding("cls" if modes == {"cls"} else "mean", min(asked, limit))


def _classifies_tokens(config: dict[str, Any]) -> bool:
    return "ForTokenClassification" in str(config.get("architectures"))


def detect_preset(store: Store, name: str, task: Task) -> Preset:
    """Safetensors come before an export beside them, since built graphs are the tuned path."""
    if not store.has("config.json"):
        sherpa = builtin_presets()["ct-transformer"]
        if any(store.has(files["model"]) for files in sherpa.graphs.values()):
            return replace(sherpa, name=name)
    config = store.json("config.json")
    if (family := _FAMILIES.get(str(config.get("model_type")))) is None:
        raise ModelError(
            f"{store} holds a model of type {config.get('model_type')!r}, which onnxpipe can't "
            f"run. It takes these types: {', '.join(_FAMILIES)}."
        )
    if family == "sentence" and task == "punctuate" and _classifies_tokens(config):
        family = "classifier"
    if family == "small100":
        family = m2m_family(store, name, config)
    graphs = {} if store.has_weights() else _published_graphs(store, family)
    preset = Preset(name, family, graphs=graphs)
    if family == "sentence":
        return replace(preset, embed=_sentence_settings(store, config))
    if family == "clip":
        text = config.get("text_config") or config
        return replace(preset, embed=Embedding(max_tokens=text.get("max_position_embeddings", 77)))
    if preset.task == "translate":
        return replace(preset, translate=translation_settings(store, preset, config))
    return preset


def check_family(store: Store, preset: Preset, config: dict[str, Any]) -> None:
    """Refuses a checkpoint of one family under the preset of another."""
    family = _FAMILIES.get(str(config.get("model_type")))
    if family and family != _RELATIVES.get(preset.family, preset.family):
        raise ModelError(
            f"{store} holds a {config['model_type']} model, which doesn't fit the preset "
            f"'{preset.name}'. Name the folder itself as the model, or use another preset."
        )
