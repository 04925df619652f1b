import { getRestoredBalances } from '../../domain/advice-order.ts'
import type { RequestError } from '../../domain/errors.ts'
import { noCurrency } from '../../domain/money.ts'
import type { Operation } from '../../domain/operation.ts'
import { needsOriginals, resolveOperationKind } from '../../domain/operation-kinds.ts'
import { createFieldError, type InboundRequest } from '../../profiles/inbound-request.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import type { Command, RequestContext } from '../command.ts'
import { isSameCard } from '../request-fingerprints.ts'
import { isSameTransactionType, matchesIfPresent } from './original-reference.ts'

/** A command without its fingerprint input, which each interface defines. */
export interface IsoCommand extends Omit<Command, 'fingerprintInput' | 'getFormat1FingerprintInput'> {
  /** Of the request's card or, if it has none, of its original's. */
  readonly last4: string
  readonly release: { readonly remainderMinor: number } | undefined
}

/** Resolves an ISO request from either interface to an operation kind and its target. */
export async function buildIsoCommand(
  { store, keyring }: { store: Store; keyring: Keyring },
  { client, channel }: Pick<RequestContext, 'client' | 'channel'>,
  request: InboundRequest,
  findOriginals: () => Promise<Operation[]>,
): Promise<IsoCommand | RequestError> {
  const { card, amountMinor, currency } = request
  const named = needsOriginals(request) ? await findOriginals() : []
  const { kind, target, review } = resolveOperationKind(request, {
    originals: named.length === 0 ? named : filterMatchingOriginals(keyring, named, request),
    isExplicit: request.hasOriginalData || (channel === 'iso' && request.rrn !== undefined),
    amountMinor,
    allowsUnlinkedRefunds: client.allowsUnlinkedRefunds,
    restoredIds: request.isAdvice ? await findRestoredIds(store, named) : undefined,
  })
  if (target === undefined) {
    if (card === undefined) return createFieldError('missing_pan')
    if (amountMinor === undefined && kind !== 'CONSULTA') return createFieldError('missing_amount')
  } else if (kind === 'INCREMENTO' && !amountMinor) {
    return createFieldError(amountMinor === 0 ? 'zero_amount' : 'missing_amount')
  } else if (amountMinor === 0 && !request.isAdvice && (kind === 'CAPTURA' || kind === 'DEVOLUCION')) {
    return createFieldError('zero_amount')
  }
  const original = target && 'id' in target ? target : undefined
  const error = target && 'error' in target ? target : undefined
  return {
    kind,
    inbound: request,
    card,
    amountMinor,
    currency,
    target: original?.id ?? error,
    release: original && getRelease(request, original),
    isNonFinalCapture: request.isNonFinalCapture,
    last4: card?.pan.slice(-4) ?? original?.last4 ?? '',
    review,
  }
}

/** Forwarded as a new sale, the advice of a sale whose void is being reversed would be charged beside that sale. */
async function findRestoredIds({ queries }: Store, originals: Operation[]): Promise<string[]> {
  const restoredIds: string[] = []
  for (const original of originals.filter(({ state }) => state === 'ANULADA')) {
    const followUps = await queries.findFollowUps(original.rootSeq)
    if (!getRestoredBalances(followUps).isVoided(original)) restoredIds.push(original.id)
  }
  return restoredIds
}

/** Undefined unless `request` is a reversal that leaves part of `original`. */
function getRelease(
  { partialAmount, amountMinor }: InboundRequest,
  original: Operation,
): { remainderMinor: number } | undefined {
  if (partialAmount === undefined) return undefined
  const remainderMinor =
    'remainderMinor' in partialAmount
      ? partialAmount.remainderMinor
      : (amountMinor ?? getIncrementedTotalMinor(original)) - partialAmount.releasedMinor
  return remainderMinor > 0 ? { remainderMinor } : undefined
}

const getIncrementedTotalMinor = ({ kind, amountMinor, totals }: Operation): number =>
  amountMinor + (kind === 'INCREMENTO' ? 0 : (totals?.incrementedMinor ?? 0))

/** Keeps the operations that match the request's card and currency and, for a reversal, its amount and type. */
function filterMatchingOriginals(keyring: Keyring, named: Operation[], request: InboundRequest): Operation[] {
  const matching = named.filter(
    (original) =>
      isSameCard(keyring, original, request.card?.pan) &&
      (original.currency === noCurrency || matchesIfPresent(request.currency, original.currency)),
  )
  if (request.messageClass !== 'reversal') return matching
  const reversible = matching.filter((original) => matchesReversal(original, request))
  const withSameStan = reversible.filter(({ acquirer }) => acquirer?.stan === request.stan)
  return withSameStan.length > 0 ? withSameStan : reversible
}

function matchesReversal(original: Operation, reversal: InboundRequest): boolean {
  const { kind, amountMinor, result, request } = original
  // By RRN alone, only the condition code distinguishes the reversal of an authorization from that of its lost completion.
  const hasOtherCondition =
    kind === 'PREAUTORIZACION'
      ? reversal.isNormalPresentment
      : kind === 'COMPRA' && !request.isAdvice && reversal.isPreAuthorized
  const currentMinor = (kind !== 'INCREMENTO' && original.totals?.authorizedMinor) || undefined
  // The amount of a partial reversal may be any total that its original has had.
  const hasSameAmount = reversal.partialAmount
    ? kind !== 'INCREMENTO' || reversal.hasOriginalData
    : [
        undefined,
        amountMinor,
        result?.approvedMinor,
        getIncrementedTotalMinor(original),
        currentMinor,
      ].includes(reversal.amountMinor)
  return (
    hasSameAmount &&
    (reversal.hasOriginalData || !hasOtherCondition) &&
    isSameTransactionType(request.processingCode, reversal.processingCode)
  )
}
