from barca_core.testing.parsers import ParserSuite
from barca_extras.templates import TemplateParser


class TestTemplates(ParserSuite):
    parser = TemplateParser
    path = "mail.tmpl"
    source = "## @asset(retries=2)\nHello\n"
    same_meaning = "## @asset(\n##   retries=2)\nHello\n"
    other_meaning = "## @asset(retries=2)\nGoodbye\n"
    mistaken = "## @asset\nHello\n5 $\n"
    mistaken_line = 3
