"""Two assets. Run `barca get longest -o value` twice: the second run executes nothing."""

from barca import asset


@asset()
def words() -> list[str]:
    return ["the", "cached", "result", "is", "never", "outdated"]


@asset(inputs={"words": words})
def longest(words: list[str]) -> dict:
    word = max(words, key=len)
    return {"word": word, "letters": len(word)}
