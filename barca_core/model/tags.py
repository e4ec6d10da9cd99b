"""The rule for a tag's name."""

TAG_RULE = "Start with a letter, and use up to 100 letters, digits, '.', '_' and '-', as in production or v1.2."


def is_tag_name(name: object) -> bool:
    return (
        type(name) is str and name[:1].isalpha() and len(name) <= 100 and all(c.isalnum() or c in "._-" for c in name)
    )
