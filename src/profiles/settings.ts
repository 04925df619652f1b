import type { ReversalResponseStatus } from '../domain/reversal.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import type { Edition } from '../iso/dialect/schema.ts'
import type { Message } from '../iso/message.ts'

/** `other` is a forwarded inquiry or unclassified type, and `void` also an adjustment. */
export const requestNames = [
  'purchase',
  'preAuthorization',
  'capture',
  'refund',
  'void',
  'increment',
  'verification',
  'other',
] as const
export const networkRequestNames = ['signOn', 'signOff', 'echo'] as const
export const messageNames = [
  ...requestNames,
  'reversal',
  'inquiry',
  'settlement',
  ...networkRequestNames,
] as const
export const responseValueNames = [
  'code',
  'settlementCode',
  'businessDate',
  'approvalCode',
  'amount',
  'currency',
  'rrn',
  'avsResult',
  'cvvResult',
  'networkReference',
] as const

export type RequestName = (typeof requestNames)[number]
export type NetworkRequestType = (typeof networkRequestNames)[number]
export type MessageName = (typeof messageNames)[number]
export type ResponseValueName = (typeof responseValueNames)[number]

/** What DE95 holds. With `remainder`, a DE95 that repeats DE4 is a full reversal; with `strict` it releases nothing. */
export const replacementAmounts = ['remainder', 'strict', 'released'] as const
export type ReplacementAmount = (typeof replacementAmounts)[number]

/** Where a template was written, for error messages. */
export interface Origin {
  readonly file: string
  /** The path of keys within `file`. */
  readonly key: string
  readonly isBuiltIn: boolean
}

/** A template as written in YAML: text, `{ value, map, default, when }`, or a list of those. Null removes the field. */
export interface TemplateDefinition {
  readonly definition: unknown
  readonly origin: Origin
}

export interface MessageDefinition {
  readonly mti: { readonly value: string; readonly origin: Origin } | undefined
  /** By field path. */
  readonly fields: ReadonlyMap<string, TemplateDefinition>
  /** The fields whose template overrides a forwarded message's value. Other templates only fill absent fields. */
  readonly replace: readonly number[]
}

export type CodeClasses<Name extends string> = Readonly<Record<Name, readonly string[]>>

/** A fixed response to a request that is not a payment. */
export interface FixedResponse {
  readonly mti: string
  readonly match?: Readonly<Record<string, string>>
  readonly fields: Readonly<Record<string, string>>
}

/** Synchronous and free of side effects: a request is built inside a store transaction, which may run again. */
export interface ProfileModule {
  transformRequest?(message: Message, context: { readonly name: MessageName | 'inbound' }): Message
  transformResponse?(message: Message): Message
}

/** The settings of one issuer or listener, merged over the profiles that it extends. */
export interface ProfileSettings {
  readonly edition: Edition
  readonly dialect: Dialect
  readonly module: ProfileModule | undefined
  readonly timeZone: string
  readonly acquirerId: string
  readonly messages: Readonly<Record<MessageName, MessageDefinition>>
  readonly response: Readonly<Partial<Record<ResponseValueName, TemplateDefinition>>>
  /** The original's fields that its reversal repeats. */
  readonly reversalFields: readonly number[]
  readonly partialApprovalReversal: 'requested' | 'approved'
  readonly replacementAmount: ReplacementAmount
  /** Defaults to the dialect's. */
  readonly cvvField: string | undefined
  readonly responseCodes: CodeClasses<'approved' | 'partial' | 'declined' | 'uncertain'>
  readonly reversalResponseCodes: CodeClasses<Exclude<ReversalResponseStatus, 'rejected'>>
  readonly inquiryResponseCodes: CodeClasses<'found' | 'notFound'>
  readonly networkResponseCodes: CodeClasses<'accepted'>
  readonly networkCodes: Readonly<Record<NetworkRequestType, string>>
  /** The network management code of the host's cutover, if it sends one. */
  readonly cutoverCode?: string
  readonly respondTo: readonly FixedResponse[]
}

/** Whether the host replaces the gateway's RRN with one of its own. */
export const assignsRrn = ({ response }: ProfileSettings): boolean => response.rrn?.definition != null

/** An invalid profile. The message names the file, the key and the fix. */
export class ProfileError extends Error {
  readonly origin: Origin

  constructor(origin: Origin, problem: string, options?: ErrorOptions) {
    super(`${origin.file}: ${origin.key} ${problem}`, options)
    this.origin = origin
  }
}
