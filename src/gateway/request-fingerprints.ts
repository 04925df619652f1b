import type { Operation } from '../domain/operation.ts'
import type { Keyring } from '../security/keyring.ts'
import { fingerprintPrefix } from '../store/row-mapper.ts'
import type { Command } from './command.ts'
import { matchesIfPresent } from './iso-requests/original-reference.ts'

// A fingerprint outlives its card, and a PAN is easily guessed from its BIN, last four digits and a hash.
// So a fingerprint covers only the truncated PAN, and the other digits are compared with the encrypted card.

export const computeFingerprint = (
  keyring: Keyring,
  { fingerprintInput }: Pick<Command, 'fingerprintInput'>,
): string => [fingerprintPrefix, keyring.fingerprint(fingerprintInput)].join('')

/** Whether `command`, whose fingerprint is `fingerprint`, repeats the request that created `stored`. */
export function isSameRequest(
  keyring: Keyring,
  stored: Operation,
  command: Command,
  fingerprint: string,
): boolean {
  if (stored.fingerprint === '') return hasSameStoredValues(stored, command)
  if (!stored.fingerprint.startsWith(fingerprintPrefix))
    return stored.fingerprint === keyring.fingerprint(command.getFormat1FingerprintInput())
  return stored.fingerprint === fingerprint && isSameCard(keyring, stored, command.card?.pan)
}

/** Compares the whole of `pan` while the card is stored, and its BIN and last four digits after erasure. */
export function isSameCard(keyring: Keyring, stored: Operation, pan: string | undefined): boolean {
  if (pan === undefined) return true
  const storedPan = keyring.decryptCard(stored)?.pan
  return storedPan === undefined
    ? pan.startsWith(stored.bin) && pan.endsWith(stored.last4)
    : storedPan === pan
}

/** For a row of format 1 whose fingerprint was erased with its card. */
function hasSameStoredValues(stored: Operation, command: Command): boolean {
  const { card, inbound, amountMinor = stored.amountMinor, currency = stored.currency } = command
  const isReversal = stored.kind === 'REVERSO'
  const isSameRoute =
    stored.channel === 'json'
      ? stored.kind === command.kind && stored.originalId === (command.target ?? null)
      : isReversal === (command.kind === 'REVERSO')
  const hasOwnReferences = stored.channel === 'json' && stored.originalId === null
  return (
    isSameRoute &&
    command.paymentData === undefined &&
    (isReversal || amountMinor === stored.amountMinor) &&
    (stored.originalId !== null || currency === stored.currency) &&
    (card === undefined || (card.pan.startsWith(stored.bin) && card.pan.endsWith(stored.last4))) &&
    (isReversal || matchesIfPresent(inbound?.processingCode, stored.request.processingCode)) &&
    (!hasOwnReferences ||
      (stored.reference === (command.reference ?? null) &&
        stored.rateReference === (command.rateReference ?? null) &&
        stored.acceptsPartial === command.acceptsPartial))
  )
}
