# Turns a public header into a man page: each declaration, with its comment. Names that end in an
# underscore are the header's own, and are left out. Set `name`, `header`, `library` and `version`;
# the names of the calls go to the file `calls`.

# The declaration as a user would write it, without the macros that choose its linkage.
function plain(code,    parts) {
    if (code ~ /^(__attribute__[^\n]*\n)?BOBBIN_(CALL|HOOK|PROCEDURE|ARG_MAKER_)\(|^BOBBIN_API /)
        gsub(/[ \n]+/, " ", code)
    sub(/^__attribute__\(\(format\([^)]*\)\)\) /, "", code)
    if (sub(/^BOBBIN_ARG_MAKER_\(/, "", code)) {
        split(code, parts, ", ")
        return "struct bobbin_arg " parts[1] "(bobbin_str name, " parts[2] " value);"
    }
    if (sub(/^BOBBIN_(HOOK|PROCEDURE)\(/, "void, ", code) || sub(/^BOBBIN_CALL\(/, "", code)) {
        sub(/, /, " ", code)
        sub(/, /, "", code)
        return substr(code, 1, index(code, ")")) ";"
    }
    if (sub(/^static inline /, "", code))
        sub(/\n\{.*/, ";", code)
    if (code ~ /^#define [A-Z_]+\(/)
        code = substr(code, 1, index(code, ")"))
    sub(/^BOBBIN_API /, "", code)
    return code
}

function declare(code,    head, lines, count, i, call) {
    code = plain(code)
    head = code
    sub(/[({\n].*/, "", head)
    if (head ~ /(_|_ |_H|BOBBIN_API.*|BOBBIN_(CALL|HOOK|PROCEDURE))$|^#define [A-Z_]*_ |^extern /)
        return
    end_prose()
    if (code ~ /\);$/ && code !~ /^typedef/ && match(head, /bobbin_[a-z0-9_]+$/)) {
        call = substr(head, RSTART)
        names = names (names ? ",\n" : "") call
        print call > calls
        declared = declared (declared ? ".br\n" : "") ".B " roff(code) "\n"
        return
    }
    count = split(code, lines, "\n")
    declared = declared ".EX\n"
    for (i = 1; i <= count; i++)
        declared = declared roff(lines[i]) "\n"
    declared = declared ".EE\n"
}

# A comment above declarations describes them. One that stands alone is prose, or a heading.
function end_paragraph(    lines, count, i) {
    count = split(comment, lines, "\n")
    if (declared) {
        page = page ".PP\n" declared (count ? ".RS 4\n" : "")
        in_prose = 1
        in_literal = 0
    } else if (had_code || comment ~ /NOLINT|macro\.$/)
        count = 0
    else if (count == 1 && comment !~ /\./) {
        page = page ".SS " roff(comment) "\n"
        count = 0
    }
    for (i = 1; i <= count; i++)
        prose(lines[i])
    end_prose()
    if (declared && count)
        page = page ".RE\n"
    comment = declared = ""
    had_code = 0
}

/^#ifdef (BOBBIN_DISABLE|__cplusplus)/ { hidden = 1 }
hidden && /^#(else|endif)/ { hidden = 0 }
hidden { next }

!code && /^\/\*/ {
    end_paragraph()
    in_comment = 1
}

in_comment {
    in_comment = !sub(/ ?\*\/$/, "")
    sub(/^(\/| )\* ?/, "")
    comment = comment (comment ? "\n" : "") $0
    if (!in_comment && NR == ++opening_lines)
        end_paragraph()
    else if (in_comment && NR == opening_lines + 1)
        opening_lines++
    next
}

!code && /^$/ { end_paragraph(); next }
!code && /^#/ && !/^#define/ { had_code = 1; next }

{
    had_code = 1
    code = code (code ? "\n" : "") $0
    bare = $0
    sub(/ *\/\*.*/, "", bare)
    depth += gsub(/[({]/, "&", bare) - gsub(/[)}]/, "&", bare)
    if (depth == 0 && bare !~ /\\$/ && (bare ~ /[;}]$/ || code ~ /^(#|(__attr[^\n]*\n)?BOBBIN_[A-Z_]+\()/)) {
        declare(code)
        code = ""
    }
}

END {
    end_paragraph()
    title(name, 3)
    printf ".SH NAME\n%s%s \\- the declarations of <bobbin/%s>\n", roff(name), names ? ",\n" names : "", header
    printf ".SH SYNOPSIS\n.B #include <bobbin/%s>\n.PP\n", header
    printf "Compile and link with the flags of\n.BR \"pkg\\-config \\-\\-cflags \\-\\-libs %s\" .\n", roff(library)
    printf ".SH DESCRIPTION\n%s.SH SEE ALSO\n.BR bobbin (1)\n", page
}
