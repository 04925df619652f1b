import { createCipheriv, createDecipheriv, type KeyObject } from 'node:crypto'
import { getPooledRandomBytes } from '../runtime/random.ts'

const ivBytes = 12
const authTagLength = 16

/** AES-256-GCM. `associatedData` is authenticated, so a ciphertext cannot be moved to another row. */
export function encrypt(key: KeyObject, associatedData: string, plaintext: string): string {
  const iv = getPooledRandomBytes(ivBytes)
  const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(Buffer.from(associatedData))
  return Buffer.concat([iv, cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]).toString(
    'base64url',
  )
}

/** Throws unless `ciphertext` was encrypted with `key` and `associatedData`. */
export function decrypt(key: KeyObject, associatedData: string, ciphertext: string): string {
  const bytes = Buffer.from(ciphertext, 'base64url')
  const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, ivBytes), { authTagLength })
    .setAAD(Buffer.from(associatedData))
    .setAuthTag(bytes.subarray(-authTagLength))
  const plaintext = decipher.update(bytes.subarray(ivBytes, -authTagLength))
  // It verifies the tag. GCM has no final block.
  decipher.final()
  return plaintext.toString()
}
