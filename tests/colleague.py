"""Run as a script, this is someone on another machine, with tropekit installed but not imported."""

import contextlib
import io
import json
import sys

TARGET = {"text": "Prices soared while wages crawled.", "target": "soared"}
SIMILE = "月亮像小船一样弯弯的。"
QUESTION = {"text": SIMILE, "options": [["月亮", "小船", "弯弯的"], ["小船", "月亮", "明亮"]]}


def answers(melbert, encoder, components, adapter):
    """What four models say, with their explanations."""
    from tropekit import LinguisticEncoder, pipeline
    from tropekit.pipelines.components.retrieval import Retriever

    identify = pipeline("metaphor-components", components, explain=True)
    return {
        "melbert": pipeline("metaphor-detection", melbert)(TARGET, explain=True, dictionary=False),
        "encoder": Retriever(LinguisticEncoder.from_pretrained(encoder)).nearest([SIMILE]),
        "components": identify([QUESTION, SIMILE], threshold=0),
        "adapter": identify(QUESTION, llm=adapter),
    }


def run_example(card):
    """What the example in a card prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(card.partition("```python\n")[2].partition("```")[0], {})
    return printed.getvalue()


def main(entry, *repos):
    import transformers

    assert "tropekit" not in sys.modules
    if entry == "pipeline":
        detect = transformers.pipeline("metaphor-detection", model=repos[0], trust_remote_code=True)
    else:
        model = transformers.AutoModel.from_pretrained(repos[0], trust_remote_code=True)
        detect = transformers.pipeline("metaphor-detection", model=model)
    detect(TARGET)
    imported = sorted({"faiss", "pyarrow", "peft"} & sys.modules.keys())
    print("Started.", file=sys.stderr)
    stock = detect(TARGET, explain=True, dictionary=False)
    detect.save_pretrained("again")
    print(json.dumps({"imported": imported, "stock": stock, "answers": answers(*repos)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
