"""A plain module. Editing `money` makes stale only the steps that call it."""


def money(cents: int) -> str:
    return f"${cents / 100:,.2f}"


def tidy(name: str) -> str:
    return name.strip().lower()
