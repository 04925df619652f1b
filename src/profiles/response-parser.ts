import { formatAmountField } from '../domain/money.ts'
import type { Operation, PackedFields, StoredFields } from '../domain/operation.ts'
import type { IssuerResponse } from '../domain/outcome.ts'
import type { CardChecks } from '../domain/payment-data.ts'
import type { ClassifiedReversalResponse, ReversalResponseStatus } from '../domain/reversal.ts'
import { omitPaths, packPathValues, pickStoredValues } from '../iso/composite/index.ts'
import { type Fields, getNonBlankValue, type Message } from '../iso/message.ts'
import { isAdviceMti } from '../iso/mti.ts'
import { packFields, packListedFields } from '../iso/packed-fields.ts'
import { translateResponseCode } from './editions/response-codes.ts'
import type { LedgerBalance } from './host-profile.ts'
import {
  type CodeClasses,
  type ProfileSettings,
  type ResponseValueName,
  responseValueNames,
} from './settings.ts'
import { mayContainPan, selectValuesToStore } from './stored-messages.ts'
import type { CompiledMessages } from './templates/compile-messages.ts'
import { compileResponseTemplate } from './templates/response-template.ts'
import type { Render } from './templates/template.ts'

const statusesByClass = {
  approved: 'approved',
  partial: 'partial',
  declined: 'declined',
  uncertain: 'indeterminate',
} as const

/** "No reason to decline": it approves a card verification, and no amount. */
const zeroAmountApprovalCode = '85'

const cardCheckNames = ['avsResult', 'cvvResult', 'networkReference'] as const

function indexCodes<Name extends string>(classes: CodeClasses<Name>): ReadonlyMap<string, Name> {
  const entries = Object.entries(classes) as [Name, readonly string[]][]
  return new Map(entries.flatMap(([name, codes]) => codes.map((code) => [code, name] as const)))
}

/** A template may read a private field, in which a host can echo the PAN. */
const omitIfPan = (value: string | undefined, operation: Operation): string | undefined =>
  value !== undefined && operation.bin !== '' && mayContainPan(value, operation) ? undefined : value

/** Reads a host's responses by the profile's `response` templates and response codes. */
export class ResponseParser {
  readonly #settings: ProfileSettings
  readonly #cvvPaths: readonly string[]
  readonly #storedPaths: readonly string[]
  readonly #readers: Record<ResponseValueName, Render<Fields>>
  readonly #codeClasses: ReadonlyMap<string, keyof typeof statusesByClass>
  readonly #reversalCodeClasses: ReadonlyMap<string, ReversalResponseStatus>
  /** Undefined if the dialect has composite fields, which are stored per subfield. */
  readonly #replayedFields: readonly number[] | undefined

  constructor(settings: ProfileSettings, { cvvPaths, maskedPaths, storedPaths }: CompiledMessages) {
    const { dialect } = settings
    this.#settings = settings
    this.#cvvPaths = cvvPaths
    this.#storedPaths = storedPaths.response
    this.#codeClasses = indexCodes(settings.responseCodes)
    this.#reversalCodeClasses = indexCodes(settings.reversalResponseCodes)
    this.#readers = Object.fromEntries(
      responseValueNames.map((name) => [name, compileResponseTemplate(name, settings, maskedPaths)]),
    ) as Record<ResponseValueName, Render<Fields>>
    const hasComposites = dialect.nodes.some((node) => node?.composite)
    this.#replayedFields = hasComposites
      ? undefined
      : [...dialect.storedFields].filter((number) => !cvvPaths.includes(String(number))).sort((a, b) => b - a)
  }

  parseResponse({ mti, fields }: Message, operation: Operation): IssuerResponse {
    const readers = this.#readers
    const code = this.readCode(fields)
    const approvalCode = readers.approvalCode(fields)
    const authorizationCode = omitIfPan(approvalCode, operation)
    const amount = readers.amount(fields)
    const amountMinor = amount === undefined ? undefined : Number(amount)
    const status = code === undefined ? 'indeterminate' : this.#classifyCode(code, approvalCode, operation)
    return {
      mti,
      code,
      status,
      standardCode: status === 'declined' ? translateResponseCode(code ?? '', 1987) : undefined,
      cardChecks: this.#readCardChecks(fields, operation),
      authorizationCode,
      amountMinor,
      currency: readers.currency(fields),
      hostRrn: omitIfPan(getNonBlankValue(readers.rrn(fields))?.trim(), operation),
      // Only the ISO interfaces replay the issuer's fields.
      fields: operation.channel === 'json' ? null : this.#selectReplayedFields(fields),
      values: this.#selectValues(fields, amountMinor, operation),
      approvalFields: authorizationCode === undefined ? undefined : { 38: authorizationCode },
    }
  }

  readCode(fields: Fields): string | undefined {
    const code = this.#readers.code(fields)
    return code?.trim() ? code : undefined
  }

  readValue(name: ResponseValueName, fields: Fields): string | undefined {
    return this.#readers[name](fields)
  }

  parseReversalResponse({ mti, fields }: Message): ClassifiedReversalResponse {
    const code = this.readCode(fields)
    return {
      mti,
      code: code ?? '',
      status: code === undefined ? 'temporary' : (this.#reversalCodeClasses.get(code) ?? 'rejected'),
    }
  }

  parseInquiryResponse({ fields }: Message): LedgerBalance {
    const { found, notFound } = this.#settings.inquiryResponseCodes
    const code = this.readCode(fields) ?? ''
    const amount = this.#readers.amount(fields) ?? ''
    if (notFound.includes(code)) return { status: 'no_record' }
    if (!found.includes(code) || !/^\d+$/.test(amount)) return { status: 'unknown' }
    return { status: Number(amount) === 0 ? 'zero_balance' : 'outstanding', outstandingMinor: Number(amount) }
  }

  isListedCode(code: string): boolean {
    return this.#codeClasses.has(code)
  }

  #classifyCode(
    code: string,
    authorizationCode: string | undefined,
    operation: Operation,
  ): IssuerResponse['status'] {
    const codeClass = this.#codeClasses.get(code)
    if (codeClass !== undefined) return statusesByClass[codeClass]
    if (code === zeroAmountApprovalCode)
      return operation.amountMinor === 0 || operation.kind === 'CONSULTA' ? 'approved' : 'indeterminate'
    // A host cannot decline an advice for a temporary cause, and may have posted it. A JSON capture may be one too.
    if (isAdviceMti(operation.mti) && this.#reversalCodeClasses.get(code) === 'temporary')
      return 'indeterminate'
    // An approval code that only echoes the request's is no sign of an approval.
    const approvalCode = getNonBlankValue(authorizationCode)
    return approvalCode === undefined || approvalCode === operation.request.approvalCode
      ? 'declined'
      : 'indeterminate'
  }

  #readCardChecks(fields: Fields, operation: Operation): CardChecks | undefined {
    let checks: CardChecks | undefined
    for (const name of cardCheckNames) {
      const value = this.#readers[name](fields)?.trim()
      if (value && !mayContainPan(value, operation)) checks = { ...checks, [name]: value }
    }
    return checks
  }

  #selectReplayedFields(fields: Fields): PackedFields {
    const { dialect } = this.#settings
    if (this.#replayedFields) return packListedFields(fields, this.#replayedFields)
    const storedValues = pickStoredValues(dialect, omitPaths(dialect, fields, this.#cvvPaths))
    return packFields(packPathValues(dialect, storedValues))
  }

  #selectValues(
    fields: Fields,
    amountMinor: number | undefined,
    operation: Operation,
  ): StoredFields | undefined {
    const { dialect, partialApprovalReversal } = this.#settings
    const isPartial =
      partialApprovalReversal === 'approved' &&
      amountMinor !== undefined &&
      amountMinor > 0 &&
      amountMinor < operation.amountMinor
    if (this.#storedPaths.length === 0 && !isPartial) return undefined
    const values = selectValuesToStore(dialect, fields, this.#storedPaths, operation)
    return isPartial ? { ...values, 4: formatAmountField(amountMinor) } : values
  }
}
