/** The probability of each fault per opportunity, at intensity 1. */
export const faultRates = {
  'message lost': 0.004,
  'message delayed': 0.01,
  'message duplicated': 0.01,
  'bytes split': 0.02,
  'connection reset': 0.001,
  'connection blackholed': 0.0004,
  'connection refused': 0.1,
  'input left unread': 0.04,

  'commit slow': 0.002,
  'commit failed': 0.004,
  'commit reported failed, but stored': 0.004,
  'commit reported failed, but stored later': 0.002,
  'read failed': 0.001,

  'crash before a commit': 0.0005,
  'crash after a commit': 0.0005,
  'crash before a write': 0.0005,
  'crash after a write': 0.0005,

  'webhook rejected': 0.1,
  'webhook timed out': 0.005,

  // These have about one opportunity per second.
  'clock stepped forward': 0.03,
  'clock stepped back': 0.03,
  'clock set back a month': 0.01,
  'process frozen': 0.02,
  'graceful restart': 0.02,
  'disk full': 0.015,
  'store unreachable': 0.01,
  'issuer unreachable': 0.015,
  'client suspended': 0.01,

  // These have about ten opportunities per second, in runs with MACs.
  'security module unavailable': 0.03,
  'key changed by the host': 0.05,

  // This has one opportunity per message on the socket, in runs with MACs.
  'request with a wrong MAC': 0.02,

  // This has one opportunity per restart.
  'cards routed to the other issuer': 0.3,
}

const indeterminateCodes = ['91', '94', '96', '68', '09']
/** A host's temporary errors: an advice or a reversal that gets one must be repeated. */
export const temporaryErrorCodes = ['06', '09', '19', '68', '90', '91', '92', '96']
/** In none of the gateway's response code lists, and sent without DE38. The acquirer reverses it. */
export const unlistedCode = 'Q9'
const noResponseFaults = ['silence', 'drop', 'garbage']
const addAppliedVariants = (faults: string[]) => faults.flatMap((fault) => [fault, `${fault} applied`])

/** Approvals that are posted but that the gateway must not return, with the fields that each overrides. */
export const invalidApprovals = {
  'amount-above-request': { 4: '000099999999' },
  'another-currency': { 49: '840' },
  'no-code': { 39: undefined },
}

/** Response codes that replace the 00 of a request that was posted. */
export const approvalSubstitutes = ['16', '32', '85', '87', unlistedCode]

/** The action codes that take the place of `approvalSubstitutes` on a 1993 host. 085 is in no list. */
export const actionCodeSubstitutes = { 16: '004', 32: '002', 85: '085', 87: '006' }

/** The simulator's faults, by message type. Omits a listed decline that is posted: no gateway could detect it. */
export const issuerFaults = {
  request: [
    ...addAppliedVariants([...indeterminateCodes, ...noResponseFaults]),
    ...Object.keys(invalidApprovals),
    ...approvalSubstitutes,
    ...['05', '51', 'late-approval', 'partial', 'duplicate-answer', 'overtaken', 'delay'],
  ],
  advice: [...addAppliedVariants([...temporaryErrorCodes, ...noResponseFaults]), 'duplicate-answer', 'delay'],
  reversal: [
    ...addAppliedVariants([...temporaryErrorCodes, ...noResponseFaults]),
    '30',
    'lost-reversal',
    'lying-reversal',
    'duplicate-answer',
    'delay',
  ],
  inquiry: ['96', ...noResponseFaults, 'duplicate-answer', 'delay'],
  echo: ['silence', '96'],
}

const issuerFaultRates = { request: 0.003, advice: 0.008, reversal: 0.007, inquiry: 0.012, echo: 0.02 }

/**
 * `drop` is reduced because it fails every request on the connection. The others are increased so that they
 * coincide.
 */
const weights = { drop: 0.15, 'drop applied': 0.15, overtaken: 4, partial: 3, 'lying-reversal': 10 }

export const formatIssuerFaultName = (subject: string, fault: string) => `issuer's ${subject}: ${fault}`

for (const [subject, faults] of Object.entries(issuerFaults)) {
  for (const fault of faults) {
    faultRates[formatIssuerFaultName(subject, fault)] = issuerFaultRates[subject] * (weights[fault] ?? 1)
  }
}

/**
 * The maximum delay from sending an original to posting it: the simulator's `overtaken` limit plus a network
 * delay.
 */
export const maxArrivalDelayMs = 85_000

/** The limit on a run's total forward clock steps. More would close the socket's ten-minute repeat window. */
export const maxForwardStepMs = 240_000
