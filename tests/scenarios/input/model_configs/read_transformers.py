"""Reads the installed transformers, for each family that podsim knows. It needs transformers, torch and PyYAML.

It writes classes.yaml, which has the keys that each class reads with their defaults, and transformers_configs.jsonl,
which has configs as transformers saves them with the weights of their models.
"""
import ast
import dataclasses
import fnmatch
import importlib.util
import inspect
import json
import logging
import re
from pathlib import Path
from typing import Any

import torch
import transformers
import yaml

HERE = Path(__file__).resolve().parent
FACTS = HERE.parents[3] / "scenarios/input/model_configs/hugging_face"
KNOWN = yaml.safe_load((FACTS / "families.yaml").read_text())
TYPES = [name for family in KNOWN["families"] for name in family["types"].split()]
HEADER = f"""\
# Written by tests/scenarios/input/model_configs/read_transformers.py from transformers {transformers.__version__}.
# `classes` has the keys that bear on the cost, `aliases` their other names, and `wrappers` the text model that a config
# has if its text_config names none.
"""


def read_by_podsim() -> set[str]:
    sources = "".join(path.read_text() for path in FACTS.parent.glob("hugging_face*.cc"))
    return set(re.findall(r"\w+", " ".join(re.findall(r'"([a-z_ ]+)"', sources) + list(KNOWN["sizes"].values()))))


def is_harmless(key: str) -> bool:
    return any(fnmatch.fnmatchcase(key.lower(), pattern) for pattern in KNOWN["harmless"].split())


def text_class(name: str) -> Any:
    own = transformers.CONFIG_MAPPING[name]
    return type(own().get_text_config()) if {"text_config", "thinker_config"} & set(own.sub_configs) else own


def keys_in_code(source: str) -> dict[str, Any]:
    """Those of kwargs.pop(key, default), kwargs[key] and getattr(config, key, default)."""
    keys: dict[str, Any] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and re.match(r"kwargs\.(pop|get)\('", ast.unparse(node)):
            key, *default = [ast.literal_eval(arg) if isinstance(arg, ast.Constant) else None for arg in node.args]
            keys.setdefault(str(key), default[0] if default else None)
    return dict.fromkeys(re.findall(r'kwargs\["(\w+)"\]', source)) | keys


def keys_of(own: Any) -> dict[str, Any]:
    model = Path(inspect.getfile(own).replace("configuration_", "modeling_"))
    asked = re.findall(r'(?:get|has)attr\(\s*(?:self\.)?config,\s*"(\w+)"', model.read_text()) if model.exists() else []
    source = inspect.getsource(own)
    keys = dict.fromkeys(asked + re.findall(r'"(\w+)" (?:not )?in kwargs', source)) | keys_in_code(source)
    for field in dataclasses.fields(own):
        keys[field.name] = None if field.default is dataclasses.MISSING else field.default
    keys = {key: value for key, value in keys.items() if key not in KNOWN["read_by_all"].split() or "tie" in key}
    if not keys.get("is_encoder_decoder"):
        keys.pop("is_encoder_decoder", None)
    wanted = read_by_podsim()
    keys = {key: value for key, value in keys.items() if key and (key in wanted or not is_harmless(key))}
    return dict(json.loads(json.dumps(keys)))


def aliases_of(own: Any, keys: dict[str, Any]) -> dict[str, str]:
    """Some classes declare a key under one name, and save it under the other."""
    pairs = [*own.attribute_map.items(), *((b, a) for a, b in own.attribute_map.items() if b not in keys)]
    return {alias: key for alias, key in pairs if key in keys}


def count_weights(config: Any) -> int:
    """The matrices of the text model and its head, without those for positions, which podsim does not count."""
    module = type(config).__module__.replace("configuration_", "modeling_")
    classes = vars(importlib.import_module(module)).values() if importlib.util.find_spec(module) else ()
    bare = [own for own in classes if getattr(own, "config_class", None) is type(config)
            and own.__name__.endswith("Model") and not re.search("PreTrained|Head|Encoder", own.__name__)]
    with torch.device("meta"):
        model = bare[0](config) if bare else transformers.AutoModel.from_config(config)
    left_out = r"posit|wpe|token_type|pooler|relative|bias|A_log|norm|embed_tokens_extend|lm_head|shared_expert_gate"
    count = sum(own.numel() for name, own in model.named_parameters() if own.ndim > 1 and not re.search(left_out, name))
    is_tied = getattr(config, "tie_word_embeddings", not config.model_type.endswith("_text"))
    return int(count + (0 if is_tied else config.vocab_size * config.hidden_size))


def wrappers() -> dict[str, str]:
    names = transformers.models.auto.modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    found = {}
    for name in sorted(set(names) - set(TYPES)):
        usual = getattr(transformers.CONFIG_MAPPING[name].sub_configs_defaults.get("text_config"), "model_type", None)
        if usual and usual.removesuffix("_text") in TYPES:
            found[name] = usual
    return found


def main() -> None:
    logging.disable(logging.CRITICAL)
    classes = {name: text_class(name) for name in TYPES if name in transformers.CONFIG_MAPPING}
    keys = {name: keys_of(own) for name, own in classes.items()}
    aliases = {name: aliases_of(own, keys[name]) for name, own in classes.items()}
    tables = {"classes": keys, "aliases": {name: own for name, own in aliases.items() if own}}
    lines = [HEADER]
    for title, table in tables.items():
        lines += [f"{title}:"] + [f"  {name}: {yaml.dump(own, default_flow_style=True, width=100).strip()}"
                                  .replace("\n", "\n  ") for name, own in table.items()]
    lines.append(f"wrappers: {yaml.dump(wrappers(), default_flow_style=True, width=100)}")
    (FACTS / "classes.yaml").write_text("\n".join(lines))

    with (HERE / "transformers_configs.jsonl").open("w") as file:
        for own in dict.fromkeys(classes.values()):
            config = own(**NEEDED.get(own.model_type, {}))
            row = {"parameters": count_weights(config), "config": json.loads(config.to_json_string())}
            print(json.dumps(row | {"given": NEEDED.get(own.model_type, {})}, separators=(",", ":")), file=file)


# What some classes cannot build a model without, or podsim does not derive as they do.
NEEDED: dict[str, dict[str, Any]] = {
    "hunyuan_v1_dense": {"head_dim": 128},
    "hunyuan_v1_moe": {"head_dim": 128, "num_experts": 8},
    "deepseek_v2": {"num_experts_per_tok": 6},
    "kimi_linear": {"num_hidden_layers": 4, "layer_types": ["linear_attention"] * 3 + ["full_attention"]},
    "nemotron_h": {"hybrid_override_pattern": "ME*-"},
    "olmo_hybrid": {"linear_num_value_heads": 30, "linear_key_head_dim": 96, "linear_value_head_dim": 192},
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
    "dots1": {"n_routed_experts": 64, "n_shared_experts": 2, "num_experts_per_tok": 6},
}

if __name__ == "__main__":
    main()
