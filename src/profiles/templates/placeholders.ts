import type { Card } from '../../domain/card.ts'
import type { Client } from '../../domain/client.ts'
import { findCurrency, formatAmount, noCurrency } from '../../domain/money.ts'
import { getApprovedMinor, type MessageId, type Operation } from '../../domain/operation.ts'
import { getMessageClass, isAdviceMti } from '../../iso/mti.ts'
import type { RequestDetails } from '../host-profile.ts'
import { formatLocalDateTime, parseTransmissionTime } from '../local-time.ts'
import { type MessageName, messageNames, networkRequestNames, requestNames } from '../settings.ts'
import { formatOriginalData, getStoredRequestValue } from '../stored-messages.ts'
import { cryptogramPlaceholder, paymentDataPlaceholders } from './payment-data-placeholders.ts'
import { type SettlementValues, settlementReaders } from './settlement-placeholders.ts'
import type { Placeholder } from './template.ts'

/** What a message is built from. In a full reversal or an inquiry, `operation` and `original` are the same. */
export interface MessageContext {
  readonly mti: string
  readonly messageId: MessageId
  readonly nowMs: number
  readonly timeZone: string
  readonly acquirerId: string
  readonly amountMinor?: number
  /** In a partial reversal: the amount for DE95, as the profile's `replacementAmount` defines it. */
  readonly replacementMinor?: number | null
  readonly operation?: Operation
  readonly original?: Operation | undefined
  readonly card?: Card | undefined
  readonly client?: Client
  readonly details?: RequestDetails
  readonly networkCode?: string
  readonly settlement?: SettlementValues
}

export interface MessagePlaceholder extends Placeholder<MessageContext> {
  /** The messages in which it has a value. */
  readonly messages: readonly MessageName[]
  readonly isCardData?: boolean
  /** The value of an earlier message that must be stored for it. */
  readonly storedValue?: { readonly part: 'request' | 'response'; readonly path: string }
}

type Read = (context: MessageContext) => string | number | boolean | null | undefined

const operationMessages = [...requestNames, 'reversal', 'inquiry'] as const
const followUpMessages = ['capture', 'refund', 'void', 'increment', 'reversal', 'inquiry'] as const

function definePlaceholder(
  type: 'digits' | 'text',
  messages: readonly MessageName[],
  read: Read,
): MessagePlaceholder {
  return { type, messages, read: (context) => read(context)?.toString() }
}

const defineCardPlaceholder = (messages: readonly MessageName[], read: Read): MessagePlaceholder => ({
  ...definePlaceholder('digits', messages, read),
  isCardData: true,
})

/** An advice's local time follows its transmission time, so that a repeat is unchanged. */
const getLocalDateTime = ({ mti, messageId, nowMs, timeZone }: MessageContext): string =>
  formatLocalDateTime(
    isAdviceMti(mti) ? parseTransmissionTime(messageId.transmissionTime, nowMs) : nowMs,
    timeZone,
  )

const getCurrency = ({ operation }: MessageContext): string | undefined =>
  operation?.currency === noCurrency ? undefined : operation?.currency

const placeholders: Record<string, MessagePlaceholder> = {
  stan: definePlaceholder('digits', messageNames, ({ messageId }) => messageId.stan),
  transmissionTime: definePlaceholder('digits', messageNames, ({ messageId }) => messageId.transmissionTime),
  localDateTime: definePlaceholder('digits', messageNames, getLocalDateTime),
  localDate: definePlaceholder('digits', messageNames, (context) => getLocalDateTime(context).slice(2, 6)),
  localTime: definePlaceholder('digits', messageNames, (context) => getLocalDateTime(context).slice(6)),
  acquirerId: definePlaceholder('digits', messageNames, ({ acquirerId }) => acquirerId),
  networkCode: definePlaceholder('digits', networkRequestNames, ({ networkCode }) => networkCode),
  ...Object.fromEntries(
    Object.entries(settlementReaders).map(([name, read]) => [
      name,
      definePlaceholder('digits', ['settlement'], ({ settlement }) => settlement && read(settlement)),
    ]),
  ),

  id: definePlaceholder('text', operationMessages, ({ operation }) => operation?.id),
  rrn: definePlaceholder('text', operationMessages, ({ operation }) => operation?.rrn),
  kind: definePlaceholder('text', operationMessages, ({ operation }) => operation?.kind),
  source: definePlaceholder('text', operationMessages, ({ operation }) => operation?.channel),
  reference: definePlaceholder('text', operationMessages, ({ operation }) => operation?.reference),
  rateReference: definePlaceholder('text', operationMessages, ({ operation }) => operation?.rateReference),
  acceptsPartial: definePlaceholder('text', operationMessages, ({ operation }) => operation?.acceptsPartial),
  amount: definePlaceholder('digits', operationMessages, ({ amountMinor }) => amountMinor),
  'amount.decimal': definePlaceholder('text', operationMessages, ({ amountMinor = 0, operation }) =>
    formatAmount(amountMinor, operation?.currency ?? noCurrency),
  ),
  currency: definePlaceholder('digits', operationMessages, getCurrency),
  'currency.alpha': definePlaceholder(
    'text',
    operationMessages,
    (context) => findCurrency(getCurrency(context) ?? '')?.alpha,
  ),

  'card.pan': defineCardPlaceholder(operationMessages, ({ card }) => card?.pan),
  'card.expiry': defineCardPlaceholder(operationMessages, ({ card }) => card?.expiry),
  'card.cvv': defineCardPlaceholder(requestNames, ({ details }) => details?.cvv ?? details?.inbound?.cvv),

  ...Object.fromEntries(
    Object.entries(paymentDataPlaceholders).map(([name, [type, read]]) => [
      name,
      definePlaceholder(
        type,
        operationMessages,
        ({ operation }) => operation?.paymentData && read(operation.paymentData),
      ),
    ]),
  ),
  [cryptogramPlaceholder]: {
    ...defineCardPlaceholder(requestNames, ({ details }) => details?.cryptogram),
    type: 'text',
  },

  messageClass: definePlaceholder('text', requestNames, ({ mti }) => getMessageClass(mti)),
  terminal: definePlaceholder(
    'text',
    requestNames,
    ({ details, client }) => details?.terminalId ?? client?.terminal,
  ),
  'merchant.id': definePlaceholder('text', requestNames, ({ client }) => client?.merchantId),
  'merchant.name': definePlaceholder('text', requestNames, ({ client }) => client?.merchantName),
  'merchant.category': definePlaceholder('digits', requestNames, ({ client }) => client?.merchantCategory),

  isOriginalAmount: definePlaceholder(
    'text',
    followUpMessages,
    ({ original, amountMinor }) => original && getApprovedMinor(original) === amountMinor,
  ),
  isFinalCapture: definePlaceholder('text', ['capture'], ({ operation }) => !operation?.isNonFinalCapture),
  'original.mti': definePlaceholder('digits', followUpMessages, ({ original }) => original?.mti),
  'original.stan': definePlaceholder('digits', followUpMessages, ({ original }) => original?.stan),
  'original.transmissionTime': definePlaceholder(
    'digits',
    followUpMessages,
    ({ original }) => original?.transmissionTime,
  ),
  'original.rrn': definePlaceholder(
    'text',
    followUpMessages,
    ({ original }) => original && (original.hostRrn ?? getStoredRequestValue(original, '37')),
  ),
  'original.hostRrn': definePlaceholder('text', followUpMessages, ({ original }) => original?.hostRrn),
  'original.amount': definePlaceholder('digits', followUpMessages, ({ original }) => original?.amountMinor),
  'original.approvedAmount': definePlaceholder(
    'digits',
    followUpMessages,
    ({ original }) => original?.result?.approvedMinor,
  ),
  'original.approvalCode': definePlaceholder(
    'text',
    followUpMessages,
    ({ original }) => original?.result?.authorizationCode || original?.fields[38],
  ),
  'original.dataElements': definePlaceholder(
    'digits',
    followUpMessages,
    ({ original }) => original && formatOriginalData(original),
  ),

  'reversal.reason': definePlaceholder('text', ['reversal'], ({ operation }) => {
    const reason = operation?.reversal?.reason
    return typeof reason === 'string' ? reason : 'requested'
  }),
  'reversal.replacementAmount': definePlaceholder(
    'digits',
    ['reversal'],
    ({ replacementMinor }) => replacementMinor,
  ),
  'reversal.releasedAmount': definePlaceholder('digits', ['reversal'], ({ operation }) =>
    operation?.remainderMinor ? operation.amountMinor : undefined,
  ),
  'reversal.previousAmount': definePlaceholder('digits', ['reversal'], ({ operation }) =>
    operation?.remainderMinor ? operation.remainderMinor + operation.amountMinor : undefined,
  ),
  'reversal.acquirerCode': definePlaceholder('digits', ['reversal'], ({ operation }) => {
    const reason = operation?.reversal?.reason
    return typeof reason === 'object' ? reason.acquirerCode : undefined
  }),
}

export const listPlaceholderNames = (message: MessageName): string[] =>
  Object.keys(placeholders).filter((name) => placeholders[name]?.messages.includes(message))

export function findPlaceholder(
  name: string,
  normalizePath = (path: string) => path,
): MessagePlaceholder | undefined {
  const [, part, writtenPath] = /^original\.(request|response)\.(\d[\w.]*)$/.exec(name) ?? []
  if (writtenPath === undefined) return Object.hasOwn(placeholders, name) ? placeholders[name] : undefined
  const path = normalizePath(writtenPath)
  const read: Read =
    part === 'request'
      ? ({ original }) => original && getStoredRequestValue(original, path)
      : ({ original }) => original?.responseValues?.[path]
  return {
    ...definePlaceholder('text', followUpMessages, read),
    storedValue: { part: part as 'request' | 'response', path },
  }
}
