# What both generators of man pages use.

# Makes text safe for roff, in which a backslash, a dash and a leading dot or quote are special.
function roff(text,    out, i, letter) {
    for (i = 1; i <= length(text); i++) {
        letter = substr(text, i, 1)
        out = out (letter == "\\" ? "\\e" : letter == "-" ? "\\-" : letter)
    }
    return (out ~ /^[.']/ ? "\\&" : "") out
}

function trim(text) {
    sub(/^[ \t]+/, "", text)
    sub(/[ \t]+$/, "", text)
    return text
}

function title(name, section) {
    printf ".TH %s %d \"\" \"Bobbin %s\" \"Bobbin Manual\"\n.nr HY 0\n.nh\n.ad l\n", toupper(name), section, version
}

# Adds a line of prose to `page`. A blank one parts paragraphs, and indented ones keep their layout.
function prose(line,    literal) {
    literal = line ~ /^(  |\|)/
    if (line == "")
        end_prose()
    else if (!in_prose || literal != in_literal) {
        end_prose()
        page = page ".PP\n" (literal ? ".EX\n" : "")
        in_prose = 1
        in_literal = literal
    }
    if (line != "")
        page = page roff(line) "\n"
}

function end_prose() {
    if (in_prose && in_literal)
        page = page ".EE\n"
    in_prose = 0
}
