import { assertKcvMatches } from '../../crypto/kcv.ts'
import { applyPreHash, defaultMacLength } from '../../crypto/mac.ts'
import { UnsupportedOperationError } from '../errors.ts'
import type {
  GeneratedKey,
  KeyAttributes,
  KeyExportOptions,
  KeyHandle,
  KeySource,
  KeySpec,
  MacParameters,
  PinTranslation,
  SecurityModule,
} from '../security-module.ts'
import {
  assertKekStrength,
  assertKeyUsage,
  assertMacParameters,
  assertPinTranslation,
  createKeyHandle,
  defaultKeyLength,
} from '../validation.ts'
import {
  buildGenerateCommand,
  buildImportCommand,
  buildKcvCommand,
  buildMacCommand,
  buildPinCommand,
  isKeyBlockToken,
} from './commands.ts'
import { type PayShieldDependencies, PayShieldPool, type PayShieldSettings } from './pool.ts'
import {
  parseGenerateResponse,
  parseImportResponse,
  parseKcvResponse,
  parseMacResponse,
  parsePinResponse,
  parseVerificationResponse,
} from './responses.ts'

/**
 * A client for Thales payShield host commands, under a variant or key block LMK. It supports TDES only: open sources
 * do not give the layouts for AES. It starts connecting when constructed.
 */
export class PayShieldSecurityModule implements SecurityModule {
  readonly type = 'payshield'
  readonly #pool: PayShieldPool

  constructor(settings: PayShieldSettings, dependencies: PayShieldDependencies) {
    this.#pool = new PayShieldPool(settings, dependencies)
  }

  async generateMac(parameters: MacParameters, data: Buffer): Promise<Buffer> {
    this.assertMacSupported(parameters)
    const { key, settings } = parameters
    const response = await this.#pool.executeCommand(
      buildMacCommand(key, settings, applyPreHash(settings, data)),
    )
    return parseMacResponse(response, settings.length ?? defaultMacLength)
  }

  async verifyMac(parameters: MacParameters, data: Buffer, mac: Buffer): Promise<boolean> {
    this.assertMacSupported(parameters)
    const { key, settings } = parameters
    if (mac.length !== (settings.length ?? defaultMacLength)) return false
    const command = buildMacCommand(key, settings, applyPreHash(settings, data), mac)
    return parseVerificationResponse(await this.#pool.executeCommand(command))
  }

  async translatePin(translation: PinTranslation, pinBlock: Buffer, pan?: string): Promise<Buffer> {
    this.assertTranslationSupported(translation)
    return parsePinResponse(await this.#pool.executeCommand(buildPinCommand(translation, pinBlock, pan)))
  }

  async importKey(spec: KeySpec, source: KeySource): Promise<KeyHandle> {
    assertTdesKey(spec)
    const imported = await this.#importToken(spec, source)
    if (source.kcv !== undefined || source.type !== 'tr31') assertKcvMatches(source.kcv ?? '', imported.kcv)
    return createKeyHandle(this.type, spec, imported)
  }

  async generateKey(spec: KeySpec, exportOptions: KeyExportOptions): Promise<GeneratedKey> {
    const { kek } = exportOptions
    assertTdesKey(spec)
    assertKeyUsage(this.type, kek, 'kek')
    // A key block token hides the length of its key, which only the device can check.
    if (kek.token.startsWith('U')) {
      assertKekStrength({ ...kek, length: 16 }, { ...spec, length: spec.length ?? defaultKeyLength })
    }
    const response = await this.#pool.executeCommand(buildGenerateCommand(spec, exportOptions))
    const { exportedKey, ...generated } = parseGenerateResponse(response)
    return { key: createKeyHandle(this.type, spec, generated), exportedKey }
  }

  assertMacSupported(parameters: MacParameters): void {
    assertMacParameters(this.type, parameters)
    const { algorithm, padding, length = defaultMacLength } = parameters.settings
    if (parameters.key.usage === 'bdk') throw createUnsupportedError('DUKPT MAC keys')
    if (algorithm !== 'iso9797-1' && algorithm !== 'iso9797-3') {
      throw createUnsupportedError(`MAC algorithm ${algorithm}; use iso9797-1 or iso9797-3`)
    }
    if (padding === 3) throw createUnsupportedError('padding method 3; use 1 or 2')
    if (length !== 4 && length !== 8) throw createUnsupportedError(`MAC length ${length}; use 4 or 8`)
  }

  assertTranslationSupported(translation: PinTranslation): void {
    assertPinTranslation(this.type, translation)
    if (translation.destination.key.isTerminalKey) {
      throw createUnsupportedError('a terminal key as the destination of a PIN translation')
    }
  }

  /** The client caches no keys. */
  releaseKey(): void {}

  isAvailable(): boolean {
    return this.#pool.hasReadyConnection
  }

  async close(): Promise<void> {
    this.#pool.close()
  }

  async #importToken(spec: KeySpec, source: KeySource): Promise<{ token: string; kcv: string }> {
    switch (source.type) {
      case 'components':
        throw new UnsupportedOperationError(
          "a payShield accepts no clear key components on its host port; form the key at the device's console, then import the key under the LMK with its KCV",
        )
      case 'lmk': {
        const { encryptedKey } = source
        // The console prints a variant key in groups of four digits. A key block is case-sensitive.
        const token = isKeyBlockToken(encryptedKey)
          ? encryptedKey
          : encryptedKey.replaceAll(' ', '').toUpperCase()
        return { token, kcv: parseKcvResponse(await this.#pool.executeCommand(buildKcvCommand(spec, token))) }
      }
      case 'ecb':
      case 'tr31':
        assertKeyUsage(this.type, source.kek, 'kek')
        if (source.kek.isTerminalKey) throw createUnsupportedError('importing a key under a terminal KEK')
        return parseImportResponse(await this.#pool.executeCommand(buildImportCommand(spec, source)))
    }
  }
}

function assertTdesKey({ algorithm }: KeyAttributes): void {
  if (algorithm !== 'tdes') throw createUnsupportedError(`${algorithm} keys, PIN block format 4 or AES DUKPT`)
}

function createUnsupportedError(feature: string): UnsupportedOperationError {
  return new UnsupportedOperationError(`the payshield module does not support ${feature}`)
}
