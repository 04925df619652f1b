/** Base class of the errors of cryptographic operations. No message contains a key, a PIN or a PAN. */
export class SecurityError extends Error {
  override name = 'SecurityError'
  readonly isSafeToLog = true
}

/** A key, key component, key block or key token is malformed, or fails authentication. */
export class InvalidKeyError extends SecurityError {
  override name = 'InvalidKeyError'
}

/** A key does not have the expected key check value (KCV). */
export class KcvMismatchError extends SecurityError {
  override name = 'KcvMismatchError'
}

/** A DUKPT key serial number (KSN) is missing or malformed. */
export class InvalidKsnError extends SecurityError {
  override name = 'InvalidKsnError'
}

/** A PIN block does not decrypt to a valid block of its format, or its PAN is missing or malformed. */
export class InvalidPinBlockError extends SecurityError {
  override name = 'InvalidPinBlockError'
}

/** ISO 9564-1 forbids translation between two PIN block formats. */
export class ForbiddenTranslationError extends SecurityError {
  override name = 'ForbiddenTranslationError'
}

/** The requested combination of operation, algorithm and settings is not supported. */
export class UnsupportedOperationError extends SecurityError {
  override name = 'UnsupportedOperationError'
}
