"""Whether a call, or an override, fits a signature."""

from gitgate.languages.core.facts import Call, Signature


def call_misfit(call: Call, signature: Signature) -> str:
    """Why the call cannot bind to the parameters, or "" if it can."""
    positional = [p.name for p in signature.parameters if p.by_position]
    named = {p.name for p in signature.parameters if p.by_name}
    if call.positional > len(positional) and not signature.any_positional:
        return "passes too many positional arguments"
    bound = set(positional[: call.positional])
    for keyword in call.keywords:
        if keyword not in named and not signature.any_keyword:
            return f"passes `{keyword}`, which is not a parameter"
        if keyword in named and keyword in bound:
            return f"passes `{keyword}` twice"
    bound |= named.intersection(call.keywords)
    missing = [p.name for p in signature.parameters if p.required and p.name not in bound]
    return f"does not pass `{'`, `'.join(missing)}`" if missing and not call.spread else ""


def override_misfit(override: Signature, inherited: Signature) -> str:
    """Why a call written for the inherited method may not fit the override, or ""."""
    for chosen in (inherited.parameters, [p for p in inherited.parameters if p.required]):
        count = sum(p.by_position for p in chosen)
        call = Call(count, tuple(p.name for p in chosen if not p.by_position))
        spread = inherited.any_positional or inherited.any_keyword
        if reason := call_misfit(Call(call.positional, call.keywords, spread), override):
            return f"cannot take the inherited method's calls: one {reason}"
    return ""


def without_receiver(signature: Signature) -> Signature:
    """A method's signature as its callers see it."""
    if signature.parameters and signature.parameters[0].by_position:
        return Signature(signature.parameters[1:], signature.any_positional, signature.any_keyword)
    return signature
