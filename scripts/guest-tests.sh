#!/bin/sh
# What scripts/test-kernels.sh runs in each guest: the sandbox's promises, a turn and an undo.
set -eu
echo "guest: testing as $(id -un)"
export HOME=/var/tmp/home EFR_TEST_BIN=/var/tmp/bin
mkdir "$HOME"

efr sandbox check | tee check.txt
efr daemon stop
grep -q 'auto can run here' check.txt
grep -q 'by a cgroup' check.txt
if grep -e '^weaker' -e 'not shown' check.txt; then exit 1; fi

cd /var/tmp/sandbox
./test -test.timeout 8m -test.run '(ReachesNothing|BindsLater|OwnSockets|ReadOnlyLine|HidesSecrets|WritesOnly|PrivateCopies|ProtectedFile|Entries)/^keeper$'
./test -test.timeout 8m -test.run '(BindsLater|ReachesNothing)/^fresh'
./test -test.timeout 8m -test.run 'SecondThread|NoSupervisor|TakesTooMuch|LoginFiles'
cd /var/tmp/e2e
./test -test.timeout 8m -test.run 'TestScript/^undo$/^auto$'
./test -test.timeout 8m -test.run 'TestAConversationInAutoNeedsNoConfig'
./test -test.timeout 8m -test.run 'TestCodeThatEfrHasNotReadFindsNoSecret'
echo "guest: all passed on $(uname -r)"
