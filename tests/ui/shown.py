"""The pipeline of the `site` fixture."""

MARKUP = "<img src=x onerror=alert(1)>"

PIPELINE = f"""
import helpers

MARKUP = {MARKUP!r}

@asset
def price():
    return 10 * helpers.rate()

@asset(inputs={{"price": price}}, description="The price with tax.")
def total(price):
    return price + 1

@asset(name="<u>marked", description={MARKUP!r}, tags={{"<b>": "<i>"}}, partitions={{"k": partitions([{MARKUP!r}])}})
def marked(k):
    print(MARKUP)
    return [{{MARKUP: MARKUP}}]

@asset
def broken():
    raise ValueError(MARKUP)

@asset(partitions={{"day": partitions([*range(40), "a,b"])}})
def daily(day):
    if day in (7, "a,b") and not os.path.exists("repaired"):
        raise RuntimeError(f"no data for {{day}}")
    return f"day {{day}}"

@asset
def rows():
    return [{{"n": 2**60 + n, "note": "x" * 1000 if n else None}} for n in range(500)]

@asset
def frame():
    import pyarrow
    return pyarrow.table({{f"c{{n}}": range(60) for n in range(120)}})

class Thing:
    def __setstate__(self, state):
        Path(f"unpickled-by-{{os.getpid()}}").touch()

    def __repr__(self):
        return "a thing"

@asset
def thing():
    made = Thing()
    made.size = 1
    return (made, {{1, 2}})

@asset
def huge():
    return {{f"key {{n}}": ["y" * 300] * 60 for n in range(100)}}

@asset
def shared_parts():
    value = (Thing,)
    for _ in range(10):
        value = (value,) * 3
    return value

@task
def wait():
    print("first line")
    while not os.path.exists("go"):
        time.sleep(0.02)
    print("second line", file=sys.stderr)
    time.sleep(600)

@task(freshness=Schedule("30 5 1 * *"))
def monthly():
    pass

money = group("Money", members=[price, total], output=total)
"""
