# Turns the output of `bobbin COMMAND --help` into a man page. Set `command` and `version`.
NR == 1 {
    usage = substr($0, length("Usage: bobbin " command " ") + 1)
    next
}

NR == 2 {
    summary = $0
    prose($0 ($0 ~ /\.$/ ? "" : "."))
    next
}

/^Options:$/ {
    end_prose()
    page = page ".SH OPTIONS\n"
    in_options = 1
    next
}

in_options && match($0, /^ +(-., )?--[^ ]+( [^ ]+)?/) && !/^       / {
    page = page ".TP\n.B " roff(trim(substr($0, 1, RLENGTH))) "\n"
    $0 = substr($0, RLENGTH + 1)
}

in_options {
    if (NF)
        page = page roff(trim($0)) "\n"
    next
}

{ prose($0) }

END {
    end_prose()
    title("bobbin-" command, 1)
    sub(/\.$/, "", summary)
    printf ".SH NAME\n%s \\- %s\n", roff("bobbin-" command), roff(summary)
    printf ".SH SYNOPSIS\n.B bobbin %s\n%s\n", command, roff(usage)
    printf ".SH DESCRIPTION\n%s.SH SEE ALSO\n.BR bobbin (1)\n", page
}
