"""Two steps of TRL's GRPO trainer with `skillmill.chain_reward`, on the sample's chains.

    pip install '.[trials,models]' trl
    python benchmarks/grpo.py SCRATCH

It shows that the two fit together, and that the reward moves the weights. Two steps teach nothing.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import skillmill

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def make_chains(scratch: Path) -> Path:
    command = [sys.executable, "-m", "skillmill", "eval"]
    sample = ["sample:switching", "--model", "scripted/switching"]
    sample += ["--warehouse", str(scratch / "warehouse")]
    folder = scratch / "chains"
    subprocess.run([*command, "run", *sample, "--pairs", "2", "--trials", "1"], check=True)
    subprocess.run([*command, "chains", *sample, "--count", "10", "--to", folder], check=True)
    return folder


def solution(chain: dict) -> str:
    """So small a model writes no tags, and earns nothing, unless it has seen one reply."""
    return "\n".join(
        f"<skill_{n}>{step['label']}</skill_{n}><answer_{n}>{step['answer']}</answer_{n}>"
        for n, step in enumerate(chain["steps"], 1)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    scratch = parser.parse_args().scratch
    folder = make_chains(scratch)
    chains = Dataset.from_json(str(folder / "chains.jsonl"), cache_dir=str(scratch / "cache"))
    example, *short = chains.filter(lambda chain: len(chain["steps"]) == 2)
    shown = [*example["prompt"], {"role": "assistant", "content": solution(example)}]
    trainer = GRPOTrainer(
        MODEL,
        reward_funcs=partial(skillmill.chain_reward, scale=folder / "scale.json"),
        train_dataset=Dataset.from_list([it | {"prompt": shown + it["prompt"]} for it in short]),
        args=GRPOConfig(
            output_dir=str(scratch / "model"),
            max_steps=2,
            num_generations=4,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=4,
            optim="adafactor",
            max_completion_length=64,
            temperature=0.7,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
            bf16=False,
        ),
    )
    before = trainer.model.get_input_embeddings().weight.detach().clone()
    trainer.train()
    for log in trainer.state.log_history[:-1]:
        print({key: round(log[key], 3) for key in ("step", "reward", "reward_std", "grad_norm")})
    moved = not torch.equal(before, trainer.model.get_input_embeddings().weight)
    print("the weights moved" if moved else "every reply had the same reward, so nothing moved")


if __name__ == "__main__":
    main()
