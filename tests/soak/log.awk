# Prints the first messages of a server log that the load and the faults do not explain.
# A line is: SQLSTATE, date, time, zone, [pid], severity, text.
# Variables: `expected` lists SQLSTATEs, and `killed` the pids that were sent SIGKILL.

function has(list, word) {
    return index(" " list " ", " " word " ")
}

function is_unexplained(    pid) {
    if (/terminated by signal|exited with exit code/) {
        match($0, /PID [0-9]+/)
        pid = substr($0, RSTART + 4, RLENGTH - 4)
        # Status 1 follows a FATAL, which is judged by itself.
        return !(/exit code 1$/ || (/signal 9:/ && has(killed, pid)))
    }
    if ($1 == "25P01" && $5 in lost_its_begin) {
        return 0
    }
    # A cancel has struck a group's bookkeeping, which has no problems to open.
    if (/WARNING: .* will be tried again in a minute: canceling statement due to user request$/) {
        return 0
    }
    if ($6 ~ /^(WARNING|ERROR|FATAL):$/) {
        # A victim may end before its signal arrives.
        return !has(expected, $1) && !/PID [0-9]+ is not a PostgreSQL/
    }
    return $6 == "PANIC:" || /panicked at|^TRAP:/
}

# A cancel has struck BEGIN itself, and the client goes on as if it had a transaction.
$1 == "57014" && $6 == "STATEMENT:" && $7 ~ /^begin/ { lost_its_begin[$5] = 1 }

is_unexplained() && ++found <= 10 {
    print
    process = $5
    next
}

$5 == process && $6 ~ /^(DETAIL|HINT|CONTEXT|STATEMENT):$/ || process && /^\t/ {
    print
    next
}

{ process = "" }

END {
    if (found > 10) print "and " found - 10 " more"
}
