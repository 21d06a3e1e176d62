"""Trains a model on a Heedful environment with TRL's GRPO trainer.

    python examples/grpo.py Qwen/Qwen2.5-0.5B-Instruct

It samples with `generate`, one episode at a time, which is simple and slow. The model must write
its calls between `<tool_call>` tags, and the suite must have one seat to fill.
"""

import json
import sys
from dataclasses import dataclass, field

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import heedful

TOKENS_A_REPLY = 256


@dataclass
class Rollout:
    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    is_sampled: list[int] = field(default_factory=list)
    """1 for the model's own tokens. Results and the user's words are left out of the loss."""
    reward: float = 0.0

    def extend(self, tokens: list[int], *, is_sampled: bool) -> None:
        self.completion += tokens
        self.is_sampled += [int(is_sampled)] * len(tokens)


def play(environment: heedful.Environment, task: str, trainer: GRPOTrainer) -> Rollout:
    tokenizer, budget = trainer.processing_class, trainer.args.max_completion_length
    step = environment.reset(task)
    opening = tokenizer.apply_chat_template(
        step.messages, tools=step.tools or None, add_generation_prompt=True, tokenize=False
    )
    rollout = Rollout(tokenizer.encode(opening, add_special_tokens=False))
    while not step.done:
        room = min(TOKENS_A_REPLY, budget - len(rollout.completion))
        tokens = sample(trainer, rollout.prompt + rollout.completion, room)
        rollout.extend(tokens, is_sampled=True)
        if tokens[-1] != tokenizer.eos_token_id:
            step = environment.stop()
            break
        before, step = step, environment.step(tokenizer.decode(tokens[:-1]))
        if not step.done:
            answer = answer_tokens(tokenizer, before, step)
            if len(rollout.completion) + len(answer) >= budget:
                step = environment.stop()
            else:
                rollout.extend(answer, is_sampled=False)
    rollout.reward = step.reward
    return rollout


@torch.no_grad()
def sample(trainer: GRPOTrainer, tokens: list[int], most: int) -> list[int]:
    model, given = trainer.model, torch.tensor([tokens], device=trainer.model.device)
    was_training = model.training
    output = model.eval().generate(
        given,
        attention_mask=torch.ones_like(given),
        max_new_tokens=most,
        do_sample=True,
        temperature=trainer.args.temperature,
        # The loss takes the tokens to come from the model's whole distribution.
        top_k=0,
        top_p=1.0,
        repetition_penalty=1.0,
        use_cache=True,
        eos_token_id=trainer.processing_class.eos_token_id,
    )
    model.train(was_training)
    return output[0, len(tokens) :].tolist()


def answer_tokens(tokenizer, before: heedful.Step, after: heedful.Step) -> list[int]:
    """What the template puts between two replies. Sampled tokens are never rendered again."""
    new = after.messages[len(before.messages) + 1 :]
    if added := [tool for tool in after.tools if tool not in before.tools]:
        new = [*new[:-1], new[-1] | {"content": f"{new[-1]['content']}\n{json.dumps(added)}"}]
    mark = "END OF THE REPLY"
    frame = [{"role": "user", "content": ""}, {"role": "assistant", "content": mark}]
    text = tokenizer.apply_chat_template([*frame, *new], add_generation_prompt=True, tokenize=False)
    between = text.partition(mark)[2].removeprefix(tokenizer.eos_token)
    return tokenizer.encode(between, add_special_tokens=False)


def trainer_for(
    model: str, environment: heedful.Environment, tasks: list[str], config: GRPOConfig
) -> GRPOTrainer:
    def rollouts(prompts: list[str], trainer: GRPOTrainer) -> dict:
        """A prompt is a task's id. The trainer repeats it for each episode of a group."""
        played = [play(environment, task, trainer) for task in prompts]
        return {
            "prompt_ids": [each.prompt for each in played],
            "completion_ids": [each.completion for each in played],
            "env_mask": [each.is_sampled for each in played],
            "logprobs": None,
            "shaped": [each.reward for each in played],
        }

    def shaped_reward(shaped: list[float], **columns: object) -> list[float]:
        return shaped

    dataset = Dataset.from_dict({"prompt": tasks})
    return GRPOTrainer(model, shaped_reward, config, dataset, rollout_func=rollouts)


if __name__ == "__main__":
    careful = heedful.Environment("careful", split="train")
    settings = GRPOConfig("grpo-careful", max_completion_length=4096, report_to="none")
    trainer_for(sys.argv[1], careful, careful.tasks, settings).train()
