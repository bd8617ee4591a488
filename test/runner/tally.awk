# Reads one test's output, TAP or cmocka's, and prints "PASSED FAILED SKIPPED REMARK".
# It is given status and timed_out.
# A test that crashes, says nothing or stops short of its plan has one failure more.

/^1\.\.[0-9]+/ {
    planned += substr($1, 4)
    if ($1 == "1..0" && toupper($0) ~ /# SKIP/) {
        planned++
        skipped++
        why = substr($0, index($0, "#") + 7)
    }
    next
}
/^ok [0-9].*# SKIP/ {
    skipped++
    why = substr($0, index($0, "# SKIP") + 7)
    next
}
/^ok [0-9]/ { passed++ }
/^not ok [0-9]/ { failed++ }

# cmocka repeats the failed and the skipped after each group.
/^\[=+\].* Running [0-9]+ test/ { planned += $(NF - 1); in_group = 1 }
/^\[=+\].* test\(s\) run/ { in_group = 0 }
in_group && /\[       OK \] / { passed++ }
in_group && /\[  FAILED  \] / { failed++ }
in_group && /\[  SKIPPED \] / { skipped++ }
/^skipped: / { why = substr($0, 10) }

END {
    ran = passed + failed + skipped
    if (status != 0 && timed_out)
        fault = "timed out"
    else if (status > 128 && (!failed || ran != planned))
        fault = "exit status " status ", as after signal " status - 128
    else if (status != 0 && !failed)
        fault = "exit status " status
    else if (!ran)
        fault = "reported no test"
    else if (ran != planned)
        fault = "planned " planned + 0 " and ran " ran
    if (fault != "")
        print passed + 0, failed + 1, skipped + 0, fault
    else
        print passed + 0, failed + 0, skipped + 0, skipped ? skipped " skipped: " why : ""
}
