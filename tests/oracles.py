"""Slow and plain versions of what several tests need."""

import torch


def plain_log_probs(model, example):
    """(targets, vocabulary), from the example alone, with no mask and no packing."""
    logits = model(torch.tensor([example.ids], device=model.device)).logits[0]
    return logits[example.prompt_length - 1 : -1].log_softmax(-1)


def plain_losses(model, example, labels=None):
    labels = example.targets if labels is None else labels
    return -plain_log_probs(model, example)[range(len(labels)), list(labels)]


def plain_greedy(model, prompt, limit, stop_ids):
    """One whole pass for each token, with no cache."""
    answer = []
    while len(answer) < limit:
        token = int(model(torch.tensor([[*prompt, *answer]])).logits[0, -1].argmax())
        if token in stop_ids:
            break
        answer.append(token)
    return answer


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def relative_error(actual, expected):
    return float((actual.double() - expected.double()).norm() / expected.double().norm())
