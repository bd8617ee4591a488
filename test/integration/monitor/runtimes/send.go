// Sends from new slices, while Go's runtime discards the old ones' pages without libc.
package main

// #include "test/support/oracle/oracle.h"
import "C"

import (
	"fmt"
	"log"
	"runtime/debug"
	"unsafe"
)

func main() {
	const messages, length = 20, 256 << 10
	var oracle *C.struct_oracle
	stale := 0

	if C.oracle_open(nil, &oracle) != 0 {
		log.Fatal(C.GoString(C.pinpool_last_error()))
	}
	for sent := 0; sent < messages; sent++ {
		message := make([]byte, length)
		switch C.oracle_try(oracle, unsafe.Pointer(&message[0]), length, 0) {
		case C.ORACLE_FRESH:
		case C.ORACLE_STALE:
			stale++
		default:
			log.Fatal(C.GoString(C.pinpool_last_error()))
		}
		debug.FreeOSMemory()
	}
	fmt.Printf("stale: %d of %d\n", stale, messages)
}
