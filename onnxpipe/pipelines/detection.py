"""Works out a preset for a folder or a hub repo, from its files."""

from dataclasses import replace
from typing import Any

from onnxpipe.configs.presets import (
    Embedding,
    Family,
    Precision,
    Preset,
    Role,
    Task,
    Translation,
    builtin_presets,
)
from onnxpipe.errors import ModelError
from onnxpipe.formats.files import read_json
from onnxpipe.runtime.store import Store

_FAMILIES: dict[str, Family] = {
    "bert": "sentence",
    "distilbert": "sentence",
    "roberta": "sentence",
    "xlm-roberta": "sentence",
    "clip": "clip",
    "clip_text_model": "clip",
    "m2m_100": "small100",
    "t5": "t5",
    "lfm2": "chat",
    "llama": "chat",
}
_ON_ENCODERS = ("classifier", "encoder-tagger")
# The file suffixes of transformers.js and Optimum.
_SUFFIXES: dict[Precision, tuple[str, ...]] = {
    "fp32": ("",),
    "int8": ("_q8", "_quantized", "_int8"),
    "int4": ("_q4",),
    "fp16": ("_fp16",),
}
_ENCODER_DECODER: dict[Role, str] = {"encoder": "encoder_model", "decoder": "decoder_model_merged"}
_SMALL100_DEPTHS = (12, 3)


def _published_graphs(store: Store, family: Family) -> dict[Precision, dict[Role, str]]:
    layouts: list[dict[Role, str]] = [{"model": "model"}]
    if family in ("small100", "t5"):
        layouts = [_ENCODER_DECODER]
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
    raise ModelError(
        f"{store} has neither model.safetensors nor an ONNX export under a known name. "
        "Convert its weights to safetensors, or name its graphs in a preset file."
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


def _translation_settings(store: Store, family: Family, config: dict[str, Any]) -> Translation:
    depths = (config.get("encoder_layers"), config.get("decoder_layers"))
    if family == "small100" and depths != _SMALL100_DEPTHS:
        raise ModelError(
            f"{store} could be SMaLL-100, or M2M-100 or NLLB, which take other prompts and have no "
            "preset. If it is SMaLL-100, name the preset small100 (a checkpoint) or small100-onnx "
            "(an export), with the folder as its path."
        )
    if family == "t5" and "translation_en_to_de" not in (config.get("task_specific_params") or {}):
        raise ModelError(
            f"{store} is a T5 model that lists no translation prompts. If it takes T5's own, name "
            "the preset t5-small with the folder as its path. Else give them in a preset file."
        )
    return builtin_presets()["small100" if family == "small100" else "t5-small"].translate


def _classifies_tokens(config: dict[str, Any]) -> bool:
    return "ForTokenClassification" in str(config.get("architectures"))


def detect_preset(store: Store, name: str, task: Task) -> Preset:
    """A checkpoint is preferred to an export beside it, since built graphs are the tuned path."""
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
    graphs = {} if store.has_weights() else _published_graphs(store, family)
    preset = Preset(name, family, graphs=graphs)
    if family == "sentence":
        return replace(preset, embed=_sentence_settings(store, config))
    if family == "clip":
        text = config.get("text_config") or config
        return replace(preset, embed=Embedding(max_tokens=text.get("max_position_embeddings", 77)))
    if preset.task == "translate":
        return replace(preset, translate=_translation_settings(store, family, config))
    return preset


def check_family(store: Store, preset: Preset, config: dict[str, Any]) -> None:
    """Refuses a checkpoint of one family under the preset of another."""
    family = _FAMILIES.get(str(config.get("model_type")), preset.family)
    if family != ("sentence" if preset.family in _ON_ENCODERS else preset.family):
        raise ModelError(
            f"{store} holds a {config['model_type']} model, which doesn't fit the preset "
            f"'{preset.name}'. Name the folder itself as the model, or use another preset."
        )
