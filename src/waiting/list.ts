export interface Linked<Node> {
  previous: Node | undefined;
  next: Node | undefined;
}

/** A list whose nodes hold their own links, so that an abort removes any of them in constant time. */
export class List<Node extends Linked<Node>> {
  first: Node | undefined = undefined;
  size = 0;
  #last: Node | undefined;

  push(node: Node): void {
    this.#join(this.#last, node);
    this.#last = node;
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
    if (right === undefined) this.#last = left;
    else right.previous = left;
  }
}
