export interface Linked<Node> {
  previous: Node | undefined;
  next: Node | undefined;
}

/** A list whose nodes hold their own links, so that an abort removes any of them in constant time. */
export class List<Node extends Linked<Node>> {
  first: Node | undefined = undefined;
  last: Node | undefined = undefined;
  size = 0;

  /** With no `previous`, the node goes first. */
  insertAfter(previous: Node | undefined, node: Node): void {
    const next = previous === undefined ? this.first : previous.next;
    this.#join(previous, node);
    this.#join(node, next);
    this.size++;
  }

  remove(node: Node): void {
    this.#join(node.previous, node.next);
    node.previous = node.next = undefined;
    this.size--;
  }

  #join(left: Node | undefined, right: Node | undefined): void {
    if (left === undefined) this.first = right;
    else left.next = right;
    if (right === undefined) this.last = left;
    else right.previous = left;
  }
}
