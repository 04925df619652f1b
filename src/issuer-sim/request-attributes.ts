import { noCurrency } from '../domain/money.ts'
import { type Message, panOf } from '../iso/message.ts'
import { classifyRequest } from './classification.ts'
import { getRequestTime, isNonFinalCapture } from './editions.ts'
import { getAccountName, getRrn, testCardsByPan } from './matching.ts'
import type { MessageBuilder } from './message-builder.ts'
import type { OperationLedger, RequestAttributes } from './operation-ledger.ts'
import type { HostBehaviour } from './options.ts'

const defaultFundsMinor = 10 ** 15

/** Returns undefined if `request` has no card or no amount. */
export function parseRequestAttributes(
  ledger: OperationLedger,
  request: Message,
  { builder, behaviour }: { builder: MessageBuilder; behaviour: HostBehaviour },
): RequestAttributes | undefined {
  const { mti, fields } = request
  const { kind, original } = classifyRequest(ledger, request)
  const pan = panOf(fields)
  const card = pan === undefined ? original?.account.name : getAccountName(pan)
  const requestedMinor = Number(fields[4] ?? (kind === 'balance' || kind === 'void' ? 0 : Number.NaN))
  if (card === undefined || !Number.isSafeInteger(requestedMinor) || requestedMinor < 0) return undefined
  const serial = ledger.operations.length + 1
  const rrn = getRrn(fields)
  return {
    kind,
    mti,
    rrn: rrn ?? builder.formatHostRrn(serial),
    hostRrn: behaviour.assignRrn ? builder.formatHostRrn(serial) : undefined,
    stan: Number(fields[11]) || 0,
    transmittedAt: getRequestTime(request),
    acquirer: Number(fields[32]) || 0,
    terminal: fields[41],
    card,
    fundsMinor: testCardsByPan.get(pan ?? '')?.fundsMinor ?? defaultFundsMinor,
    currency: fields[49] ?? original?.account.currency ?? noCurrency,
    requestedMinor,
    originalId: original?.id,
    isNonFinal: kind === 'capture' && isNonFinalCapture(request) ? true : undefined,
  }
}
