import { containsPan } from '../../domain/card.ts'
import type { Operation } from '../../domain/operation.ts'
import type { Outcome } from '../../domain/outcome.ts'
import { isActiveToken } from '../../domain/token.ts'
import type { Keyring } from '../../security/keyring.ts'
import { StoreUnavailableError } from '../../store/driver.ts'
import type { RecordName, RecordWrite } from '../../store/record-types.ts'
import type { Store } from '../../store/store.ts'
import type { TransactionSnapshot } from '../../store/transaction.ts'
import type { Command, RequestContext } from '../command.ts'
import type { TokenResolution } from '../reservation.ts'
import { decryptToken, encryptToken } from '../token-encryption.ts'
import { formatTokenName } from './token-name.ts'

// A token is read before a payment's reservation and written with its outcome, so it adds no commit.

/**
 * `command` with the card and network reference of the token `tokenId`. Never rejects: a failure matters only if the
 * request is no replay.
 */
export async function resolveToken(
  { store, keyring }: { store: Store; keyring: Keyring },
  context: RequestContext,
  command: Command,
  tokenId: string,
): Promise<TokenResolution> {
  try {
    const token = await store.recordReader.readValue(formatTokenName(tokenId))
    if (!isActiveToken(token, context.client.name)) return { error: 'token_not_found' }
    const card = decryptToken(keyring, token)
    if (containsPan(context.key, card.pan)) return { error: 'pan_in_key' }
    for (const text of ['reference', 'rateReference'] as const)
      if (containsPan(command[text] ?? '', card.pan)) return { error: 'pan_in_reference', text }
    const paymentData = { ...command.paymentData, networkReference: token.networkReference ?? undefined }
    return { ...command, card, encryptedCard: keyring.copyTokenCard(token), paymentData }
  } catch (error) {
    return error instanceof StoreUnavailableError ? { error: 'store_unavailable' } : (error as Error)
  }
}

/** The token to read with `outcome`: only one that may get its first network reference. */
export function listOutcomeTokenNames(
  { paymentData, originalId }: Operation,
  { response }: Outcome,
): RecordName[] | undefined {
  if (paymentData?.tokenId === undefined || paymentData.networkReference || originalId !== null)
    return undefined
  return response?.cardChecks?.networkReference ? [formatTokenName(paymentData.tokenId)] : undefined
}

/** The token that the approval of a payment creates, or gives its first network reference. */
export function createTokenRecords(
  keyring: Keyring,
  before: Operation | undefined,
  after: Operation,
  snapshot: TransactionSnapshot,
): RecordWrite[] {
  const { paymentData, result, client } = after
  const isNewApproval = result?.status === 'APROBADA' && before?.result === null
  if (paymentData === null || !isNewApproval || after.originalId !== null) return []
  const { tokenId, newTokenId } = paymentData
  const networkReference = result.cardChecks?.networkReference ?? null
  const card = newTokenId === undefined ? undefined : keyring.decryptCard(after)
  if (newTokenId !== undefined && card !== undefined) {
    const value = { ...encryptToken(keyring, { client, id: newTokenId }, card), networkReference }
    return [{ name: formatTokenName(newTokenId), value }]
  }
  if (tokenId === undefined || networkReference === null) return []
  const name = formatTokenName(tokenId)
  const token = snapshot.record(name)?.value
  return isActiveToken(token, client) && token.networkReference === null
    ? [{ name, value: { ...token, networkReference } }]
    : []
}
