package efrv1

// WrappedVariable is set under efr wrap. It names a folder that only the sandbox has.
const WrappedVariable = "EFR_WRAPPED"
