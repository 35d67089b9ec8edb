// Package testlife has only tests. They simulate the life of a scheduled job: each day an operator does
// something to the files or the database, and the job runs, fails or is killed. An oracle that shares no
// code with the loader knows what the operator meant.
//
// Safety: after a run that finishes, the collection equals the oracle's, and after exit 2 it is unchanged.
// Liveness: only what the manual lists as a question gets one, and the flag that it names is an answer.
package testlife
