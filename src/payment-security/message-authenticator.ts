import type { Dialect } from '../iso/dialect/dialect.ts'
import { MacField } from '../iso/mac-field.ts'
import type { Message } from '../iso/message.ts'
import { isResponse } from '../iso/mti.ts'
import { readKsn } from '../profiles/security-fields.ts'
import type { KeyHandle, MacParameters } from '../security-module/security-module.ts'
import type { SecurityServices } from './services.ts'
import type { PeerMacSettings } from './settings.ts'

/** Generates and verifies the MACs of one peer's messages. Its methods reject if the module or the key is unavailable. */
export class MessageAuthenticator {
  readonly field: MacField
  readonly settings: PeerMacSettings
  readonly #services: SecurityServices

  constructor(settings: PeerMacSettings, dialect: Dialect, services: SecurityServices) {
    this.field = new MacField(dialect, settings)
    this.settings = settings
    this.#services = services
  }

  /** `message` with its MAC. A DUKPT key is derived from the KSN in `request`. */
  async signMessage(message: Message, key?: KeyHandle, request = message): Promise<Message> {
    const { module, keys } = this.#services
    const { input, insertMac } = this.field.prepareMessage(message)
    const parameters = this.#buildParameters(
      key ?? keys.requireCurrentKey(this.settings.key),
      message,
      request,
    )
    return insertMac(await module.generateMac(parameters, input))
  }

  /** Resolves to the key that verifies the MAC of `message`, which was received as `bytes`. */
  async verifyMessage(message: Message, bytes: Buffer): Promise<KeyHandle | 'missing' | 'wrong'> {
    const { module, keys } = this.#services
    const received = this.field.readMac(message, bytes)
    if (received === undefined) return 'missing'
    const { input, mac } = received
    const triedTokens: string[] = []
    for (let isRefreshed = false; ; isRefreshed = true) {
      const validKeys = keys.listValidKeys(this.settings, message)
      for (const key of Array.isArray(validKeys) ? validKeys : await validKeys) {
        if (triedTokens.includes(key.token)) continue
        if (await module.verifyMac(this.#buildParameters(key, message, message), input, mac)) return key
        triedTokens.push(key.token)
      }
      if (isRefreshed) return 'wrong'
      // Another node, or "key import", may have just stored a new key.
      await keys.refresh()
    }
  }

  #buildParameters(key: KeyHandle, { mti }: Message, request: Message): MacParameters {
    const { settings } = this
    return {
      key,
      settings,
      ksn: readKsn(request, settings.ksnField),
      workingKeyType: settings.workingKeyType,
      direction: isResponse(mti) ? 'response' : 'request',
    }
  }
}
