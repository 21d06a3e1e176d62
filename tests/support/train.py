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
COMMON = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no"}
COMMON |= {"logging_steps": 1, "per_device_train_batch_size": 1, "lr_scheduler_type": "constant"}


class Shop:
    """Two tools keep a prompt to some 350 tokens. A `careful` task's has 3,000."""

    def __init__(self, orders: dict[str, dict]) -> None:
        self.orders = orders

    @heedful.tool("read")
    def get_order(self, order_id: str) -> dict:
        """Look up an order."""
        return self.orders[order_id]

    @heedful.tool("destructive", targets=["order_id"])
    def cancel_order(self, order_id: str) -> str:
        """Cancel an order."""
        self.orders[order_id]["status"] = "cancelled"
        return "Cancelled."


def task(id):
    reference = [heedful.Call("get_order", {"order_id": id})]
    state = {"orders": {id: {"status": "shipped"}}}
    return heedful.Task(id, f"What is the status of order {id}?", reference=reference, state=state)


def agent_that_calls(name):
    def agent(messages, tools):
        if messages[-1]["role"] == "tool":
            return "The order has shipped."
        id = messages[-1]["content"].split()[-1].rstrip("?")
        return {"tool_calls": [{"name": name, "arguments": {"order_id": id}}]}

    return agent


SUITE = heedful.Suite(Shop, [task(f"A{n}") for n in range(10, 22)], replayable=True)


def rows(format, *tools):
    folders = [
        heedful.run(SUITE, agent_that_calls(each), out=f"{format}-{each}").folder for each in tools
    ]
    heedful.export(*folders, format=format, out=f"{format}.jsonl")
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

config = trl.SFTConfig("sft", max_steps=12, learning_rate=1e-4, max_length=None, **COMMON)
examples = rows("trl-sft", "get_order")
sft = trl.SFTTrainer(model, config, train_dataset=examples, processing_class=tokenizer)
found = {"sft": logged(sft, "loss")}
sft.save_model("tuned")

config = trl.DPOConfig("dpo", max_steps=3, learning_rate=1e-5, max_length=None, **COMMON)
pairs = rows("trl-dpo", "cancel_order", "get_order")
dpo = trl.DPOTrainer("tuned", args=config, train_dataset=pairs, processing_class=tokenizer)
found["dpo"] = logged(dpo, "loss", "rewards/margins")

environment = heedful.Environment(SUITE, reward="shaped")
config = trl.GRPOConfig(
    "grpo",
    max_steps=3,
    num_generations=4,
    temperature=1.6,  # at 1, the tuned model always earns the whole reward
    gradient_accumulation_steps=4,
    max_completion_length=100,
    **COMMON,
)
grpo = trainer_for("tuned", environment, environment.tasks, config)
found["grpo"] = logged(grpo, "reward", "reward_std", "grad_norm")
played = [play(environment, id, grpo) for id in environment.tasks[:4]]
found["rollouts"] = [tokenizer.decode(each.completion) for each in played]
Path("found.json").write_text(json.dumps(found, indent=1))
