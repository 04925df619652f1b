import { maskPan } from '../iso/masking/mask.ts'
import { type Fields, getNonBlankValue, type Message, panOf } from '../iso/message.ts'
import { isRepeat } from '../iso/mti.ts'
import { parseOriginalReference } from './editions.ts'
import {
  isAmendment,
  type Operation,
  type OperationLedger,
  type RequestAttributes,
} from './operation-ledger.ts'
import { testCards } from './test-data.ts'

/** Bounds the search time when a client sends the same STAN or RRN in every request. */
const maxCandidateCount = 1000

export const testCardsByPan = new Map(testCards.map((card) => [card.pan, card]))

export const isAdvice = (mti: string): boolean => mti[2] === '2'

/** An account is named by its masked PAN, so that the ledger contains no card data. */
export function getAccountName(pan: string): string {
  // Account names are stored in the ledger file, where a PAN under 15 digits has no BIN.
  const name = pan.length < 15 ? maskPan(pan).replace(/^\d+/, (bin) => '*'.repeat(bin.length)) : maskPan(pan)
  return testCardsByPan.get(pan)?.fundsMinor === undefined ? name : `${name} limited`
}

export const getRrn = (fields: Fields): string | undefined => getNonBlankValue(fields[37])?.trim()

const wasSentAt = (operation: Operation, transmittedAt: number): boolean =>
  operation.transmittedAt === transmittedAt || operation.repeatTimes?.includes(transmittedAt) === true

const matchesIfPresent = <T>(left: T | undefined, right: T | undefined): boolean =>
  !left || !right || left === right

/**
 * The retransmission of an adjustment has the original's current amount, so it is classified as a void. Once that
 * original is reversed, it is classified as a new debit.
 */
function hasSameKind(operation: Operation, { kind, mti, requestedMinor }: RequestAttributes): boolean {
  if (!isAmendment(operation.kind)) return operation.kind === kind
  return (
    operation.requestedMinor === requestedMinor &&
    (isAmendment(kind) || (operation.wasPosted && isRepeat(mti)))
  )
}

/** The operation of which `request` is a retransmission, if any. */
export function findPreviousTransmission(
  ledger: OperationLedger,
  request: Message,
  attributes: RequestAttributes,
): Operation | undefined {
  const hasRrn = getRrn(request.fields) !== undefined
  if (hasRrn && !ledger.hasRrn(attributes.rrn)) return undefined
  return (hasRrn ? ledger.findByRrn(attributes.rrn) : ledger.findByStan(attributes.stan))
    .take(maxCandidateCount)
    .find(
      (operation) =>
        operation.stan === attributes.stan &&
        hasSameKind(operation, attributes) &&
        operation.mti.startsWith(attributes.mti.slice(0, 3)) &&
        operation.acquirer === attributes.acquirer &&
        operation.terminal === attributes.terminal &&
        operation.account.name === attributes.card &&
        operation.account.currency === attributes.currency &&
        (hasRrn || isRepeat(attributes.mti) || wasSentAt(operation, attributes.transmittedAt)),
    )
}

/** The target of a reversal or an inquiry: by DE90 or DE56, else by DE37, else by terminal and STAN. */
export function findTargetOperation(ledger: OperationLedger, request: Message): Operation | undefined {
  const { fields } = request
  const candidates =
    listByOriginalReference(ledger, request) ??
    listByRrn(ledger, fields) ??
    listByTerminalStan(ledger, fields)
  return selectBestMatch(candidates, fields)
}

/** The target of a reversal that must have its original's STAN in DE11. DE90 or DE56 must also match if present. */
export function findTargetByStan(ledger: OperationLedger, request: Message): Operation | undefined {
  const { fields } = request
  const candidates = listByOriginalReference(ledger, request) ?? listByTerminalStan(ledger, fields)
  return selectBestMatch(
    candidates.filter(({ stan }) => stan === Number(fields[11])),
    fields,
  )
}

/** The operation that satisfies `isEligible` and is referenced by DE90 or DE56, or else by DE37. */
export function findReferenced(
  ledger: OperationLedger,
  request: Message,
  isEligible: (operation: Operation) => boolean,
): Operation | undefined {
  const { fields } = request
  const candidates = listByOriginalReference(ledger, request) ?? listByRrn(ledger, fields)
  return selectBestMatch(candidates?.filter(isEligible) ?? [], fields)
}

/** The original of a capture or a refund: as `findReferenced`, but without DE90 or DE56 it also tries DE38. */
export function findOriginal(
  ledger: OperationLedger,
  request: Message,
  isEligible: (operation: Operation) => boolean,
): Operation | undefined {
  const { fields } = request
  const referenced = findReferenced(ledger, request, isEligible)
  if (referenced || parseOriginalReference(request)) return referenced
  return selectBestMatch(listByApprovalCode(ledger, fields).filter(isEligible), fields)
}

const approvalCodeCount = 999_999

export const getApprovalCode = (operation: Operation): string =>
  String((operation.id % approvalCodeCount) + 1).padStart(6, '0')

function* listByApprovalCode({ operations }: OperationLedger, fields: Fields): Generator<Operation> {
  for (let id = Number(fields[38]) - 1; operations[id]; id += approvalCodeCount) {
    yield operations[id] as Operation
  }
}

function listByOriginalReference(
  ledger: OperationLedger,
  request: Message,
): IteratorObject<Operation> | undefined {
  const original = parseOriginalReference(request)
  if (original === undefined) return undefined
  return ledger
    .findByStan(original.stan)
    .take(maxCandidateCount)
    .filter(
      (operation) =>
        operation.mti[1] === original.mti[1] &&
        wasSentAt(operation, original.transmittedAt) &&
        matchesIfPresent(operation.acquirer, original.acquirer),
    )
}

function listByRrn(ledger: OperationLedger, fields: Fields): IteratorObject<Operation> | undefined {
  const rrn = getRrn(fields)
  if (rrn === undefined) return undefined
  const candidates = ledger.findByRrn(rrn).take(maxCandidateCount)
  const assigned = ledger.findByHostRrn(rrn)
  return assigned ? Iterator.concat(candidates, [assigned]) : candidates
}

function listByTerminalStan(ledger: OperationLedger, fields: Fields): IteratorObject<Operation> {
  return ledger
    .findByStan(Number(fields[11]))
    .take(maxCandidateCount)
    .filter(({ terminal }) => terminal === fields[41])
}

/** Among the `candidates` with this card and acquirer, the first that matches the most `fields`. */
function selectBestMatch(candidates: Iterable<Operation>, fields: Fields): Operation | undefined {
  const pan = panOf(fields)
  const card = pan && getAccountName(pan)
  const rrn = getRrn(fields)
  const countMatchingFields = (operation: Operation): number =>
    Number(operation.rrn === rrn || (rrn !== undefined && operation.hostRrn === rrn)) +
    Number(operation.terminal === fields[41]) +
    Number(operation.stan === Number(fields[11])) +
    Number(operation.requestedMinor === Number(fields[4]))
  return [...candidates]
    .filter(
      ({ account, acquirer }) =>
        matchesIfPresent(account.name, card) && matchesIfPresent(acquirer, Number(fields[32])),
    )
    .toSorted((left, right) => countMatchingFields(right) - countMatchingFields(left))[0]
}
