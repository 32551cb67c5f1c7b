"""Text from a stream or a user, made fit to show."""


def printable(text: str) -> str:
    """Safe for a terminal, a YAML comment and XML. An undecodable byte shows as itself."""
    return "".join(
        character
        if character.isprintable()
        else f"\\x{ord(character) - 0xDC00:02x}"
        if "\udc80" <= character <= "\udcff"
        else ascii(character)[1:-1]
        for character in text
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
