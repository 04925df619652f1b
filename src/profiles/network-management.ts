import type { MessageId } from '../domain/operation.ts'
import { findFieldSpec, getPathValue, padValue, setPathValues } from '../iso/composite/index.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import { type Message, replyTo } from '../iso/message.ts'
import { getMessageClass, withoutRepeat } from '../iso/mti.ts'
import { translateResponseCode } from './editions/response-codes.ts'
import type { NetworkManagement } from './host-profile.ts'
import { parseTransmissionTime } from './local-time.ts'
import {
  type FixedResponse,
  type NetworkRequestType,
  networkRequestNames,
  type ProfileSettings,
} from './settings.ts'
import type { CompiledMessages } from './templates/compile-messages.ts'

/** The fields that distinguish one network management request from another: processing, function and network code. */
const identifyingFields = [3, 24, 70]
const sampleMessageId: MessageId = { stan: '000001', transmissionTime: '0101000000' }

function padToField(dialect: Dialect, path: string, value: string): string {
  const spec = findFieldSpec(dialect, path)
  return spec ? padValue(spec, value) : value
}

export function buildFixedResponse(dialect: Dialect, { fields }: FixedResponse, request: Message): Message {
  const response = replyTo(request, {})
  const values = Object.entries(fields).map(
    ([path, value]) => [path, padToField(dialect, path, value)] as const,
  )
  setPathValues(dialect, response.fields, values)
  return response
}

/** Builds sign-on, sign-off and echo requests, and recognizes a peer's by the same templates. */
export class ProfileNetworkManagement implements NetworkManagement {
  readonly #settings: ProfileSettings
  readonly #templates: CompiledMessages['templates']
  readonly #signatures: readonly (readonly [NetworkRequestType, [number, string][]])[]

  constructor(settings: ProfileSettings, { templates }: CompiledMessages) {
    this.#settings = settings
    this.#templates = templates
    this.#signatures = networkRequestNames.map((type) => {
      const { fields } = this.#buildFromTemplate(type, sampleMessageId)
      const values = identifyingFields.flatMap((number): [number, string][] =>
        fields[number] ? [[number, fields[number]]] : [],
      )
      return [type, values] as const
    })
  }

  buildRequest(type: NetworkRequestType, messageId: MessageId): Message {
    const message = this.#buildFromTemplate(type, messageId)
    return this.#settings.module?.transformRequest?.(message, { name: type }) ?? message
  }

  parseResponse({ fields }: Message): { isAccepted: boolean; code: string | undefined } {
    const code = fields[39]
    return {
      isAccepted: code !== undefined && this.#settings.networkResponseCodes.accepted.includes(code),
      code,
    }
  }

  respondToHost(request: Message): { type?: NetworkRequestType; response?: Message } {
    const isNetworkRequest = getMessageClass(request.mti) === 'networkManagement'
    const isUnidentified =
      isNetworkRequest && identifyingFields.every((number) => request.fields[number] === undefined)
    const type = isUnidentified ? 'echo' : this.classifyRequest(request)
    const response = this.findFixedResponse(request)
    if (response !== undefined || !isNetworkRequest) return { type, response }
    if (type === undefined)
      return { response: replyTo(request, { 39: translateResponseCode('40', this.#settings.edition) }) }
    const identification = isUnidentified
      ? Object.fromEntries(this.#signatures.find(([name]) => name === type)?.[1] ?? [])
      : {}
    return {
      type,
      response: this.buildAcknowledgement({
        mti: request.mti,
        fields: { ...identification, ...request.fields },
      }),
    }
  }

  /** Undefined unless `request` is a sign-on, a sign-off or an echo. */
  classifyRequest({ mti, fields }: Message): NetworkRequestType | undefined {
    if (getMessageClass(mti) !== 'networkManagement') return undefined
    // If two requests look alike, an echo is the safe reading: it changes no connection state.
    return this.#signatures.findLast(
      ([, values]) => values.length > 0 && values.every(([number, value]) => fields[number] === value),
    )?.[0]
  }

  buildAcknowledgement(request: Message): Message {
    const response = replyTo(request, { 39: this.#settings.networkResponseCodes.accepted[0] ?? '' })
    if (request.fields[24] !== undefined) response.fields[24] = request.fields[24]
    return response
  }

  /** The response that `respondTo` gives to `request`, if any. */
  findFixedResponse(request: Message): Message | undefined {
    const { dialect, respondTo } = this.#settings
    const fixed = respondTo.find(
      ({ mti, match = {} }) =>
        withoutRepeat(mti) === withoutRepeat(request.mti) &&
        Object.entries(match).every(
          ([path, value]) => getPathValue(dialect, request.fields, path) === padToField(dialect, path, value),
        ),
    )
    return fixed && buildFixedResponse(dialect, fixed, request)
  }

  #buildFromTemplate(type: NetworkRequestType, messageId: MessageId): Message {
    const { messages, timeZone, acquirerId, networkCodes } = this.#settings
    const mti = messages[type].mti?.value ?? ''
    const context = {
      mti,
      messageId,
      nowMs: parseTransmissionTime(messageId.transmissionTime, Date.now()),
      timeZone,
      acquirerId,
      networkCode: networkCodes[type],
    }
    return { mti, fields: this.#templates[type].fillFields({}, context) }
  }
}
