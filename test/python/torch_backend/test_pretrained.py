"""Models from Hugging Face, as one graph with no fallback."""

import pytest
import torch
import transformers
from torch.testing import assert_close

SENTENCES = [
    "A compiler turns a program into another.",
    "Tiles overlap.",
    "The kernels are shared by every size, so a longer sentence such as this one compiles nothing new.",
]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("sentence-transformers/all-MiniLM-L6-v2", "AutoModel"), ("distilbert/distilgpt2", "AutoModelForCausalLM")],
)
@torch.no_grad()
def test_it_matches_eager_at_changing_lengths_with_padding(name, kind):
    model = getattr(transformers, kind).from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    torch.compiler.reset()
    compiled = torch.compile(model, backend="tegula", fullgraph=True, options={"fallback": False})
    for sentences, side in [(SENTENCES[:2], "right"), (SENTENCES, "right"), (SENTENCES[1:], "left")]:
        inputs = tokenizer(sentences, padding=True, padding_side=side, return_tensors="pt")
        assert not inputs["attention_mask"].all()
        # With both sizes symbolic from the start, PyTorch traces the model only once.
        for tensor in inputs.values():
            torch._dynamo.maybe_mark_dynamic(tensor, (0, 1))
        got, want = compiled(**inputs)[0], model(**inputs)[0]
        assert_close(got, want, rtol=0, atol=2e-5 * want.abs().max().item())
