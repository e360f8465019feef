"""A tiny T5 that learns the sample files under `Seq2SeqTrainer`."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors


def word_tokenizer(sample):
    text = " ".join(sample.sources + sample.references + sample.hypotheses + sample.worse)
    words = ["<pad>", "</s>", "<unk>", *sorted(set(text.split()))]
    inner = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    inner.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner,
        pad_token="<pad>",
        eos_token="</s>",
        unk_token="<unk>",
        model_input_names=["input_ids", "attention_mask"],
        chat_template="{% for message in messages %}{{ message.content }} {% endfor %}",
    )


def seq2seq_trainer(tokenizer, sample, compute_metrics, folder, **options):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    model = transformers.T5ForConditionalGeneration(config)
    pairs = zip(sample.sources, sample.references, strict=True)
    rows = [dict(tokenizer(source, text_target=target)) for source, target in pairs]
    defaults = {"predict_with_generate": True, "generation_max_length": 16, "use_cpu": True}
    arguments = transformers.Seq2SeqTrainingArguments(
        folder, per_device_eval_batch_size=5, learning_rate=0.02, **defaults | options
    )
    return transformers.Seq2SeqTrainer(
        model,
        arguments,
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=tokenizer,
        compute_metrics=compute_metrics,
    )


def translate(trainer, sources):
    tokenizer = trainer.processing_class
    batch = tokenizer(sources, padding=True, return_tensors="pt")
    ids = trainer.model.eval().generate(**batch, max_length=16)
    return tokenizer.batch_decode(ids, skip_special_tokens=True)
