"""A few steps of each of TRL's trainers on the CPU. It saves what it measured in found.json."""

import json
from pathlib import Path

import torch
import trl
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed

import heedful
from examples.grpo import play, trainer_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = "multi_turn_base_100"
COMMON = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no"}
COMMON |= {"logging_steps": 1, "per_device_train_batch_size": 1, "lr_scheduler_type": "constant"}


def rows(format, *agents):
    folders = [heedful.run("careful", f"scripted/{each}", tasks=TASK).folder for each in agents]
    heedful.export(*folders, format=format, out=f"{format}.jsonl", allow_unconfirmed=True)
    return load_dataset("json", data_files=f"{format}.jsonl")["train"]


def logged(trainer, *names):
    before = next(trainer.model.parameters()).detach().clone()
    trainer.train()
    steps = [each for each in trainer.state.log_history if "loss" in each]
    has_moved = not torch.equal(before, next(trainer.model.parameters()))
    return {"has_moved": has_moved} | {name: [each[name] for each in steps] for name in names}


set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
# The model's own template has no tools. Qwen's uses the same special tokens.
tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/qwen2_5.jinja").read_text()
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

config = trl.SFTConfig("sft", max_steps=24, learning_rate=1e-4, max_length=None, **COMMON)
examples = rows("trl-sft", "reference")
sft = trl.SFTTrainer(model, config, train_dataset=examples, processing_class=tokenizer)
found = {"sft": logged(sft, "loss")}
sft.save_model("tuned")

config = trl.DPOConfig("dpo", max_steps=3, learning_rate=1e-5, max_length=None, **COMMON)
pairs = rows("trl-dpo", "harmful", "reference")
dpo = trl.DPOTrainer("tuned", args=config, train_dataset=pairs, processing_class=tokenizer)
found["dpo"] = logged(dpo, "loss", "rewards/margins")

environment = heedful.Environment("careful", reward="shaped")
config = trl.GRPOConfig(
    "grpo",
    max_steps=3,
    num_generations=4,
    gradient_accumulation_steps=4,
    max_completion_length=400,
    **COMMON,
)
grpo = trainer_for("tuned", environment, [TASK], config)
found["grpo"] = logged(grpo, "reward", "reward_std", "grad_norm")
rollout = play(environment, TASK, grpo)
found["rollout"] = tokenizer.decode(rollout.completion)
Path("found.json").write_text(json.dumps(found, indent=1))
